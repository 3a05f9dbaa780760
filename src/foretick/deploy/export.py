"""A run as an ONNX file and an Expert Advisor."""

from collections.abc import Mapping
from pathlib import Path

from foretick import progress, storage
from foretick.agent.inputs import Inputs
from foretick.deploy import advisor
from foretick.deploy.identity import standing
from foretick.deploy.onnx_policy import policy_graph
from foretick.errors import StorageError
from foretick.pipeline.folder import Run
from foretick.storage import PathLike

# While this is there, the same command may finish an export that was cut short.
_UNFINISHED = ".unfinished-export"


def export(
    folder: PathLike, out: PathLike, *, overwrite: bool = False, inputs: Inputs | None = None
) -> list[Path]:
    """Write the run in `folder` as `policy.onnx` and an Expert Advisor. Gives the files written.

    `inputs` are your own functions, if the run was trained with any. Nothing is written unless
    ONNX Runtime makes PyTorch's decisions on the run's newest bars.
    """
    run = Run.open(folder, inputs)
    name = advisor.advisor_name(run)
    names = (advisor.MODEL_FILE, advisor.SELF_TEST_FILE, f"{name}.mq5")
    _claim(Path(out), names, overwrite)
    graph = policy_graph(run)
    is_embedded = len(graph.model) <= advisor.RESOURCE_LIMIT
    source = advisor.advisor_source(run, is_embedded=is_embedded)
    contents = graph.model, advisor.self_test_bytes(graph.agreed), source.encode("ascii")
    files = _write(Path(out), dict(zip(names, contents, strict=True)))

    ties = graph.checked - len(graph.agreed)
    progress.say(
        f"ONNX Runtime made PyTorch's decision on {len(graph.agreed)} of the last {graph.checked} "
        f"bars{'; rounding tipped the rest' if ties else ''}."
    )
    progress.say(standing(run).sentence)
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


def _claim(out: Path, names: tuple[str, ...], overwrite: bool) -> None:
    """Refuse to replace anything unasked. Other files may stay, so `out` can be MQL5/Experts."""
    if out.exists() and not out.is_dir():
        raise StorageError(f"{out} is a file. Give --out a folder.")
    taken = [name for name in names if (out / name).exists()]
    if taken and not overwrite and not (out / _UNFINISHED).exists():
        raise StorageError(
            f"{out} already holds {taken[0]}. Choose another folder with --out, or pass "
            "--overwrite to replace the exported files and keep everything else."
        )


def _write(out: Path, files: Mapping[str, bytes]) -> list[Path]:
    storage.write_text(out / _UNFINISHED, "")
    for name, content in files.items():
        storage.write_bytes(out / name, content)
    (out / _UNFINISHED).unlink()
    return [out / name for name in files]
