import re
import shutil
import warnings

import msgspec
import numpy as np
import onnx
import pytest
import torch
from torch.nn import functional as F

import foretick
from foretick import storage
from foretick.deploy import advisor, onnx_policy
from foretick.deploy.onnx_graph import ExportError, load, trace
from foretick.deploy.onnx_policy import policy_graph
from foretick.errors import SettingsError, StorageError
from foretick.market.clock import Clock
from foretick.pipeline.folder import Run
from tests.deploy.export.old_runtime import run_in_old_runtime
from tests.deploy.export.runs import lively_run
from tests.helpers import quick_bars

FILES = ["foretick_EURUSD_H1.mq5", "policy.onnx", "selftest.bin"]


@pytest.fixture
def copy(lively, tmp_path):
    return Run.open(shutil.copytree(lively.path, tmp_path / "run"))


@pytest.fixture
def brief_check(monkeypatch):
    monkeypatch.setattr("foretick.deploy.export.policy_graph", lambda run: policy_graph(run, 12))


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def test_the_model_is_one_file_of_fixed_shapes_with_one_output(lively, exported):
    assert names_in(exported) == FILES
    model = onnx.load_from_string((exported / "policy.onnx").read_bytes())
    onnx.checker.check_model(model, full_check=True)
    assert (model.ir_version, [each.version for each in model.opset_import]) == (8, [17])
    shapes = {
        value.name: [size.dim_value for size in value.type.tensor_type.shape.dim]
        for value in (*model.graph.input, *model.graph.output)
    }
    history = lively.decider().history
    assert shapes == {"times": [history], "bars": [history, 5], "account": [9], "decision": [3]}


def test_the_command_warns_of_nothing_and_says_what_to_do(cli, quick_run, tmp_path, brief_check):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        result = cli("export", quick_run, "--out", tmp_path)
    assert result.exit_code == 0
    assert "compile foretick_SYNTHETIC_H1.mq5" in result.output
    source = (tmp_path / "foretick_SYNTHETIC_H1.mq5").read_text(encoding="ascii")
    assert '#resource "policy.onnx" as uchar' in source
    assert "RUN_IS_SYNTHETIC = true" in source


def test_an_earlier_export_is_replaced_only_on_request(cli, lively, tmp_path, brief_check):
    for name in ("policy.onnx", "notes.txt"):
        (tmp_path / name).write_bytes(b"mine")
    result = cli("export", lively.path, "--out", tmp_path)
    assert (result.exit_code, (tmp_path / "policy.onnx").read_bytes()) == (2, b"mine")
    assert "--overwrite" in result.stderr
    assert cli("export", lively.path, "--out", tmp_path, "--overwrite").exit_code == 0
    assert names_in(tmp_path) == sorted([*FILES, "notes.txt"])


def test_an_export_cut_short_is_finished_by_the_same_call(
    lively, tmp_path, monkeypatch, brief_check
):
    def fill_the_disk(path, content, write=storage.write_bytes):
        if path.suffix == ".mq5":
            raise StorageError("No space left on device")
        write(path, content)

    with monkeypatch.context() as patch, pytest.raises(StorageError):
        patch.setattr(storage, "write_bytes", fill_the_disk)
        foretick.export(lively.path, tmp_path)
    foretick.export(lively.path, tmp_path)
    assert names_in(tmp_path) == FILES


def test_what_is_not_a_run_or_a_folder_gets_one_message(cli, lively, tmp_path):
    (file := tmp_path / "bars.csv").write_bytes(b"time,close\n")
    for source, out, message in [
        (tmp_path, tmp_path / "out", "not a run's folder"),
        (file, tmp_path / "out", "Cannot open the forecaster"),
        (lively.path, file, "is a file"),
    ]:
        result = cli("export", source, "--out", out)
        assert result.exit_code == 2
        assert message in result.stderr


def test_a_model_over_the_resource_limit_is_not_embedded(
    cli, lively, tmp_path, monkeypatch, brief_check
):
    monkeypatch.setattr(advisor, "RESOURCE_LIMIT", 1000)
    assert "MQL5\\Files\\foretick_EURUSD_H1" in cli("export", lively.path, "--out", tmp_path).output
    source = (tmp_path / FILES[0]).read_text(encoding="ascii")
    assert '#property tester_file "foretick_EURUSD_H1\\\\policy.onnx"' in source
    assert '#resource "policy.onnx"' not in source


def test_a_symbols_name_stays_text_in_the_source_and_out_of_the_files_name(copy):
    name = '..\\#US"30\n#import "x.dll"\N{CYRILLIC CAPITAL LETTER YA}'
    copy.update(symbol=msgspec.structs.replace(copy.symbol, name=name))
    run = Run.open(copy.path)
    assert re.fullmatch(r"\w+", advisor.advisor_name(run), re.ASCII)
    source = advisor.advisor_source(run, is_embedded=True)
    assert source.isascii()
    assert r'= "..\\#US\"30\n#import \"x.dll\"\x042F";' in source
    assert not re.search("^#import", source, re.M)


@pytest.mark.parametrize(
    ("clock", "rule", "hours"),
    [
        (Clock(), "UNCHANGED", 2),
        (Clock(origin="found"), "AMERICAN", 2),
        (Clock("UTC", 3, "found"), "FIXED", 3),
        (Clock("Europe/Athens", 0, "supplied"), "EUROPEAN", 2),
        (Clock("Australia/Sydney", 0, "supplied"), "AMERICAN", 2),
    ],
)
def test_the_clock_inputs_default_to_the_clock_of_the_runs_bars(copy, clock, rule, hours):
    copy.update(clock=clock)
    source = advisor.advisor_source(Run.open(copy.path), is_embedded=True)
    assert f"SummerTime = CLOCK_{rule};" in source
    assert float(re.search("WinterHours = (.*);", source)[1]) == hours


def test_a_timeframe_without_a_chart_is_refused(copy):
    copy.bars = copy.bars.iloc[::5]
    with pytest.raises(ExportError, match="H5 bars, and MetaTrader has no such chart"):
        advisor.advisor_name(copy)


def spoil_runtime(monkeypatch, spoil):
    """Let `spoil(outputs)` alter what ONNX Runtime gives."""

    def spoiled(model):
        run = load(model)
        return lambda feed: spoil(run(feed))

    monkeypatch.setattr(onnx_policy, "load", spoiled)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda outputs: [outputs[0] + [0.01, 0, 0], *outputs[1:]],
        lambda outputs: [outputs[0] * np.nan, *outputs[1:]],
        lambda outputs: [*outputs[:2], *(signals + 0.02 for signals in outputs[2:])],
    ],
    ids=["a lot step", "not a number", "signals that rounding hides"],
)
def test_a_mismatch_is_refused(lively, tmp_path, monkeypatch, spoil, brief_check):
    spoil_runtime(monkeypatch, spoil)
    with pytest.raises(ExportError, match="disagree on 12 of the last 12 bars"):
        foretick.export(lively.path, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_rounding_ties_are_no_mismatch(lively, monkeypatch):
    def trace_with_more_rounding(probe, example, outputs):
        hook = probe.decider.actor.register_forward_hook(
            lambda actor, arguments, proposal: proposal._replace(action=proposal.action + 1.5e-3)
        )
        with hook:
            return trace(probe, example, outputs)

    monkeypatch.setattr(onnx_policy, "trace", trace_with_more_rounding)
    graph = policy_graph(lively, 150)
    assert graph.checked / 2 < len(graph.agreed) < graph.checked - 2


def stretch(bars):
    """Made of operations that the old runtime lacks in float64."""
    moves = F.pad((bars[:, 3] - bars[:, 0])[None, None] * 1000, (9, 0))
    return (F.avg_pool1d(moves, 10, 1) + F.conv1d(moves, moves.new_ones(1, 1, 10)).atan())[0, 0]


def test_a_users_own_input_is_inside_the_model(tmp_path):
    run = lively_run(quick_bars(), tmp_path / "run", inputs={"stretch": stretch}, model="none")
    with pytest.raises(SettingsError, match="your own inputs"):
        foretick.export(run.path, tmp_path / "out")
    graph = policy_graph(run, 40)
    old = run_in_old_runtime(graph.model, [case.feed for case in graph.agreed], tmp_path)
    assert np.array_equal(old, [case.decision for case in graph.agreed])

    frozen = {"stretch": lambda bars: torch.from_numpy(stretch(bars).numpy())}
    with pytest.raises(ExportError, match="torch operations only"):
        foretick.export(run.path, tmp_path / "out", inputs=frozen)
    unknown = {"stretch": lambda bars: stretch(bars) + 0 * bars[:, 0].lgamma()}
    with pytest.raises(ExportError, match=r"cannot be written as ONNX.*lgamma"):
        foretick.export(run.path, tmp_path / "out", inputs=unknown)
