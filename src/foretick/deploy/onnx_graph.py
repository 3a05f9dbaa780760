"""A torch module as one ONNX file that the old runtime inside MetaTrader can load."""

import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import onnx
import onnxruntime
import torch
from numpy.typing import NDArray
from onnx import TensorProto, helper
from onnx.utils import Extractor
from torch import Tensor, nn

from foretick.errors import ForetickError

OPSET, IR_VERSION = 17, 8
# ONNX Runtime 1.15.1 has these for float32 but not for float64. Users' inputs may well call them.
_FLOAT32_ONLY = (
    *("Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Cos", "Cosh", "Erf", "Sinh", "Tan"),
    *("Elu", "HardSigmoid", "HardSwish", "Selu", "Softplus", "Softsign"),
    *("AveragePool", "Conv", "GlobalAveragePool", "GlobalMaxPool", "InstanceNormalization"),
    *("ReduceL1", "ReduceL2", "ReduceProd"),
)

Feed = Mapping[str, NDArray[Any]]


class ExportError(ForetickError):
    """A model that cannot be written as ONNX, or that ONNX Runtime computes differently."""


def trace(module: nn.Module, example: Feed, outputs: Sequence[str]) -> onnx.ModelProto:
    """The graph of `module` at the example's shapes. An input that it never reads is left out."""
    arguments = tuple(torch.tensor(values) for values in example.values())
    file = io.BytesIO()
    with warnings.catch_warnings(), torch.no_grad():
        # Only the older exporter writes opset 17 itself. It warns of its age, and of every size
        # that it fixes; what a trace really gets wrong is caught by the comparison with torch.
        warnings.simplefilter("ignore")
        results = module.eval()(*arguments)
        try:
            torch.onnx.export(
                module,
                arguments,
                file,  # type: ignore[arg-type]
                input_names=list(example),
                output_names=list(outputs),
                opset_version=OPSET,
                dynamo=False,
            )
        except RuntimeError as error:
            raise _unsupported(error) from error
    model = onnx.load_from_string(file.getvalue())
    model.ir_version = IR_VERSION
    _fix_output_shapes(model, results)
    model = onnx.shape_inference.infer_shapes(model)
    _narrow_to_float32(model.graph)
    return model


def with_one_output(model: onnx.ModelProto, output: str) -> onnx.ModelProto:
    return Extractor(model).extract_model([each.name for each in model.graph.input], [output])


def load(model: bytes) -> Callable[[Feed], list[NDArray[Any]]]:
    """A function that runs the model in ONNX Runtime."""
    options = onnxruntime.SessionOptions()
    # One window is too little work to share between threads.
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    try:
        session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    except Exception as error:  # The runtime's errors share no narrower base.
        raise _unsupported(error) from error
    names = [each.name for each in session.get_inputs()]
    return lambda feed: session.run(None, {name: feed[name] for name in names})


def _unsupported(error: Exception) -> ExportError:
    reason = str(error).strip().partition("\n")[0].rstrip(".")
    return ExportError(
        f"The model cannot be written as ONNX: {reason}. If the run has your own inputs, write "
        "them with plainer torch operations, such as slices and arithmetic."
    )


def _fix_output_shapes(model: onnx.ModelProto, results: Sequence[Tensor]) -> None:
    """The exporter leaves a size open wherever it could not infer it."""
    for output, result in zip(model.graph.output, results, strict=True):
        kind = output.type.tensor_type.elem_type
        output.CopyFrom(helper.make_tensor_value_info(output.name, kind, list(result.shape)))


def _narrow_to_float32(graph: onnx.GraphProto) -> None:
    """Put casts around each operation that the old runtime lacks in float64."""
    doubles = {
        value.name
        for value in (*graph.value_info, *graph.output)
        if value.type.tensor_type.elem_type == TensorProto.DOUBLE
    }
    for place, node in reversed(list(enumerate(graph.node))):
        if node.op_type not in _FLOAT32_ONLY or (result := node.output[0]) not in doubles:
            continue
        node.output[0] = f"{result}/float32"
        widen = helper.make_node("Cast", node.output, [result], to=TensorProto.DOUBLE)
        graph.node.insert(place + 1, widen)
        for index, source in enumerate(node.input):
            node.input[index] = narrow = f"{result}/input{index}"
            graph.node.insert(
                place, helper.make_node("Cast", [source], [narrow], to=TensorProto.FLOAT)
            )
