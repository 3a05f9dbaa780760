import numpy as np
import pandas as pd
import pytest
from scipy.stats import kurtosis

from foretick.market.band import hold_in_band
from foretick.market.bars import as_bars, read_bars
from foretick.market.synthetic import BARS_A_YEAR, synthetic_market


@pytest.mark.parametrize(("kind", "level"), [("reversal", 10), ("session", 5)])
def test_the_oracle_earns_about_the_level_asked_for(kind, level):
    market = synthetic_market(kind, 6 * BARS_A_YEAR, level, seed=1)
    gains = market.gains(market.oracle())
    assert gains.mean() / gains.std() * BARS_A_YEAR**0.5 == pytest.approx(level, abs=1.2)


def test_a_random_walk_has_clean_bars_fat_tails_and_clustered_volatility():
    market = synthetic_market("random-walk", 20_000)
    pd.testing.assert_frame_equal(as_bars(market.bars), market.bars)
    moves = np.log(market.bars["close"]).diff().dropna()
    assert not market.drift.any()
    assert kurtosis(moves) > 3
    assert moves.abs().autocorr(24) > 0.05


def test_the_band_moves_a_position_only_to_its_nearer_edge():
    held = hold_in_band(np.array([0.2, 1.0, 0.6, -0.1, 5.0]), np.full(5, 0.25), 2.0)
    np.testing.assert_allclose(held, [0, 0.75, 0.75, 0.15, 2])


@pytest.mark.parametrize("label", [True, False])
def test_a_parquet_file_keeps_the_label_under_any_name(label, tmp_path):
    bars = synthetic_market(bars=300).bars
    bars.attrs["synthetic"] = label
    bars.to_parquet(tmp_path / "bars.parquet")
    assert read_bars(tmp_path / "bars.parquet").attrs["synthetic"] is label
