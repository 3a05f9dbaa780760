import pytest
import torch
from torch.nn import functional as F

from foretick.models import quick


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="torch has no oneDNN")
@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("frozen", [False, True])
def test_the_quick_product_has_torchs_values_and_gradients(monkeypatch, transposed, frozen):
    monkeypatch.setattr(quick, "_WIDE", True)
    monkeypatch.setattr(quick, "LARGE_PRODUCT", 0)
    x = torch.randn(5, 3, 7).transpose(0, 1).requires_grad_()
    weight = (torch.randn(7, 4).T if transposed else torch.randn(4, 7)).requires_grad_(not frozen)
    bias, slope = torch.randn(4, requires_grad=True), torch.randn(3, 5, 4)
    learned = [each for each in (x, weight, bias) if each.requires_grad]
    ours, theirs = quick.linear(x, weight, bias), F.linear(x, weight, bias)
    assert "OneDnn" in ours.grad_fn.next_functions[0][0].name()
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(y, learned, slope) for y in (ours, theirs)))


def test_quick_dropout_drops_its_share_evenly_and_keeps_the_mean():
    drop, ones = quick.Dropout(0.2), torch.ones(50_001, 4)
    dropped = drop(ones)
    assert dropped.unique().tolist() == [0, 1.25]
    torch.testing.assert_close(dropped.mean(0), torch.ones(4), atol=0.01, rtol=0)
    assert not torch.equal(drop(ones), dropped)
    assert torch.equal(drop.eval()(ones), ones)
