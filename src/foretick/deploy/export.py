"""A run as an ONNX file and an Expert Advisor; a forecaster as an ONNX file."""

from collections.abc import Sequence
from pathlib import Path

from foretick import progress, storage
from foretick.agent.inputs import Inputs
from foretick.deploy import advisor
from foretick.deploy.identity import standing
from foretick.deploy.onnx_forecaster import CHECKED_WINDOWS, forecaster_graph
from foretick.deploy.onnx_policy import policy_graph
from foretick.errors import StorageError
from foretick.forecasting.forecaster import Forecaster
from foretick.forecasting.saved import NAME_IN_FOLDER
from foretick.pipeline.folder import MANIFEST_FILE, Run
from foretick.pipeline.result import SYNTHETIC_WARNING
from foretick.storage import PathLike

FORECASTER_FILE = "forecaster.onnx"
# While this is there, the same command may finish an export that was cut short.
_UNFINISHED = ".unfinished-export"


def export(
    folder: PathLike | Forecaster,
    out: PathLike,
    *,
    overwrite: bool = False,
    inputs: Inputs | None = None,
) -> list[Path]:
    """Write a run as `policy.onnx` and an Expert Advisor, or a forecaster as `forecaster.onnx`.

    `inputs` are your own functions, if the run was trained with any. Nothing is written unless
    ONNX Runtime agrees with PyTorch. Gives the files written.
    """
    if isinstance(folder, Forecaster):
        return _export_forecaster(folder, Path(out), overwrite)
    source = Path(folder)
    is_run = (source / MANIFEST_FILE).is_file()
    if not is_run and (source.is_file() or (source / NAME_IN_FOLDER).is_file()):
        return _export_forecaster(Forecaster.load(source, device="cpu"), Path(out), overwrite)
    return _export_run(Run.open(folder, inputs), Path(out), overwrite)


def _export_run(run: Run, out: Path, overwrite: bool) -> list[Path]:
    name = advisor.advisor_name(run)
    files = [out / each for each in (advisor.MODEL_FILE, advisor.SELF_TEST_FILE, f"{name}.mq5")]
    _claim(files, overwrite)
    graph = policy_graph(run)
    is_embedded = len(graph.model) <= advisor.RESOURCE_LIMIT
    source = advisor.advisor_source(run, is_embedded=is_embedded)
    _write(files, [graph.model, advisor.self_test_bytes(run, graph.agreed), source.encode("ascii")])

    rest = "; rounding tipped the rest" if len(graph.agreed) < graph.checked else ""
    progress.say(
        f"ONNX Runtime made PyTorch's decision on {len(graph.agreed)} of the last {graph.checked} "
        f"bars{rest}."
    )
    record = standing(run)
    if record.synthetic:
        progress.say(SYNTHETIC_WARNING)
    progress.say(record.sentence)
    progress.say(
        f"Copy the folder {out} into MQL5\\Experts (in MetaTrader: File > Open Data Folder), "
        f"compile {name}.mq5 in MetaEditor, and try it on a demo account."
    )
    if not is_embedded:
        progress.say(
            f"The model is too large to embed: first copy {advisor.MODEL_FILE} into "
            f"MQL5\\Files\\{name}."
        )
    return files


def _export_forecaster(forecaster: Forecaster, out: Path, overwrite: bool) -> list[Path]:
    files = [out / FORECASTER_FILE]
    _claim(files, overwrite)
    model = forecaster_graph(forecaster)
    storage.write_bytes(files[0], model.SerializeToString())
    progress.say(f"Wrote {files[0]}, checked against PyTorch on {CHECKED_WINDOWS} random windows.")
    for side, values in (("Input", model.graph.input), ("Output", model.graph.output)):
        for value in values:
            sizes = [each.dim_value for each in value.type.tensor_type.shape.dim]
            progress.say(f"{side}: {value.name} {sizes}")
    return files


def _claim(files: Sequence[Path], overwrite: bool) -> None:
    """Refuse to replace anything unasked. Other files may stay in the folder."""
    out = files[0].parent
    if out.exists() and not out.is_dir():
        raise StorageError(f"{out} is a file. Give --out a folder.")
    taken = [file.name for file in files if file.exists()]
    if taken and not overwrite and not (out / _UNFINISHED).exists():
        raise StorageError(
            f"{out} already holds {taken[0]}. Choose another folder with --out, or pass "
            "--overwrite to replace the exported files and keep everything else."
        )


def _write(files: Sequence[Path], contents: Sequence[bytes]) -> None:
    marker = files[0].with_name(_UNFINISHED)
    storage.write_text(marker, "")
    for file, content in zip(files, contents, strict=True):
        storage.write_bytes(file, content)
    marker.unlink(missing_ok=True)
