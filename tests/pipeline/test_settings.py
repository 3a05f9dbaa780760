import pytest

from foretick import ForetickError
from foretick.pipeline.settings import run_settings


def test_flags_win_over_the_file_and_the_file_over_the_preset(tmp_path):
    file = tmp_path / "run.toml"
    lines = ["risk = 2", "seed = 3", "test_from = 2024-01-01", "[policy.recipe]", "batch = 8"]
    file.write_text("\r\n".join(lines), encoding="utf-8-sig")
    settings = run_settings(file, {"seed": 5, "model": "FEDW-TiDE", "preset": "article"})
    assert (settings.seed, settings.limits.risk, settings.limits.max_drawdown) == (5, 2, 25)
    assert (settings.policy.recipe.batch, settings.policy.recipe.rate) == (8, 3e-4)
    assert (settings.encoder.lookback, settings.test_from) == (120, "2024-01-01 00:00:00")


@pytest.mark.parametrize(
    ("config", "advice"),
    [
        ({"depsit": 1}, "'deposit'"),
        ({"policy": {"recipe": {"rat": 1}}}, "'rate'"),
        ({"encoder": {"config": {"layer": 2}}}, "'layers'"),
        ({"policy": {"discount": 1}}, "policy.discount"),
        ({"policy": 3}, "policy"),
        ({"model": "none", "preset": "article"}, "choose a --model"),
    ],
)
def test_a_wrong_setting_is_named(config, advice):
    with pytest.raises(ForetickError, match=advice):
        run_settings(config, {})
