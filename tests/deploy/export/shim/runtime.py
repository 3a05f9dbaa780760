"""The half of the terminal that holds an advisor's files and runs its model in ONNX Runtime."""

import ctypes
from functools import cache

import numpy as np
import onnxruntime

FILE_NOT_EXIST, WRONG_SIZE, WRONG_DIMENSION = 5019, 5807, 5808


def buffer(address, count, kind):
    size = int(count) * np.dtype(kind).itemsize
    return np.frombuffer((ctypes.c_char * size).from_address(int(address)), kind)


@cache
def _session(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model, options)


class Runtime:
    """`script(account fields)`, if set, stands in for the model once the self-test is over."""

    def __init__(self, folder):
        self.resources = {path.name: path.read_bytes() for path in folder.iterdir()}
        self.files, self.script, self.feed, self.decision = {}, None, None, None

    def resource(self, name, address):
        content = self.resources[name]
        if address:
            ctypes.memmove(int(address), content, len(content))
        return len(content)

    def open_model(self, path):
        if path not in self.files:
            self.last_error = FILE_NOT_EXIST
            return -1
        return self._load(self.files[path])

    def load_model(self, address, size):
        return self._load(buffer(address, size, np.uint8).tobytes())

    def _load(self, model):
        self._model, self._shapes = _session(model), {}
        return 1

    def set_shape(self, side, index, *shape):
        self._shapes[side, index] = [int(size) for size in shape if size]
        return True

    def run_model(self, *buffers):
        inputs, (output,) = self._model.get_inputs(), self._model.get_outputs()
        wanted = {("input", index): each.shape for index, each in enumerate(inputs)}
        if self._shapes != wanted | {("output", 0): output.shape}:
            self.last_error = WRONG_DIMENSION
            return False
        if list(buffers[1::2]) != [np.prod(each.shape) for each in (*inputs, output)]:
            self.last_error = WRONG_SIZE
            return False
        *arrays, result = map(buffer, buffers[::2], buffers[1::2], ("i8", "f8", "f8", "f8"))
        feed = {
            each.name: array.reshape(each.shape).copy()
            for each, array in zip(inputs, arrays, strict=True)
        }
        if self.script and not self.is_starting:
            result[:] = self.script(feed["account"])
        else:
            result[:] = self._model.run(None, feed)[0]
        self.feed, self.decision = feed, result.copy()
        return True
