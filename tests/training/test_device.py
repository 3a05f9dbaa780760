import pytest
import torch

from foretick.errors import SettingsError
from foretick.training.device import exact_float32, pick_device


def test_a_missing_gpu_gets_a_plain_message(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert pick_device() == pick_device("CPU") == torch.device("cpu")
    with pytest.raises(SettingsError, match="or use --device cpu"):
        pick_device("cuda")


@pytest.mark.parametrize("name", ["gpu", "cuda:x", "cuda:01", ""])
def test_an_unknown_device_is_refused(name):
    with pytest.raises(SettingsError, match="There is no device"):
        pick_device(name)


def test_exact_float32_switches_tf32_off_and_back():
    before = torch.backends.cudnn.allow_tf32
    with exact_float32():
        assert not torch.backends.cudnn.allow_tf32
        assert not torch.backends.cuda.matmul.allow_tf32
    assert torch.backends.cudnn.allow_tf32 == before
