"""What every registered model promises."""

import copy
import io
import math
import warnings

import onnxruntime
import pytest
import torch
from safetensors.torch import load, save
from torch.nn import functional as F
from torch.utils._python_dispatch import TorchDispatchMode

from foretick.errors import SettingsError
from foretick.models import ensemble, quick
from foretick.models.protocol import Shape
from foretick.models.registry import MODEL_NAMES, build_model, model_class, preset_of
from foretick.settings import build
from foretick.training.recipe import Recipe

SHAPE = Shape(lookback=36, horizon=6, channels=2, season=12)
# Options that change a forward pass, beside every model's defaults.
VARIANTS = {
    **{name: (name, {}) for name in MODEL_NAMES},
    "fedformer drawn": ("fedformer", {"selection": "random", "modes": 8, "activation": "tanh"}),
    "tempo pool": ("tempo", {"prompt": "pool", "separate_blocks": True, "channels": "joint"}),
    "psformer apart": ("psformer", {"separate": True}),
    "tide shallow": ("tide", {"depth": 1, "revin": False, "calendar": ()}),
}


@pytest.fixture(params=VARIANTS)
def make(request, tiny_gpt2):
    name, config = VARIANTS[request.param]
    config = {**preset_of(name).config, **config, **(tiny_gpt2 if name == "tempo" else {})}

    def make(shape=SHAPE, *, prepared=True):
        model = build_model(name, shape, config)
        if prepared:
            series = waves(400, shape.channels)
            model.prepare(series + 0.1 * torch.randn_like(series))
        return model

    make.name = name
    return make


def waves(steps, channels):
    return torch.sin(2 * math.pi * torch.arange(steps)[:, None] / 12 + torch.arange(channels))


def stamps(starts, shape):
    return 1_700_000_000 + 3600 * (starts[:, None] + torch.arange(shape.lookback + shape.horizon))


def noise(shape=SHAPE, batch=5):
    window = torch.randn(batch, shape.lookback, shape.channels)
    return window, stamps(torch.randint(9000, (batch,)), shape)


def trainable(model):
    return {name: weights for name, weights in model.named_parameters() if weights.requires_grad}


def train(model, batches, rate=3e-3):
    if not trainable(model):
        return model.eval()
    optimiser = torch.optim.Adam(trainable(model).values(), rate, fused=True)
    for inputs, target in batches:
        optimiser.zero_grad()
        output = model(*inputs)
        loss = F.mse_loss(output.forecast, target)
        (loss if output.penalty is None else loss + output.penalty).backward()
        optimiser.step()
    return model.eval()


def stirred(model):
    """The model after two steps, so that weights that start at zero have moved."""
    return train(model, [(noise(), torch.randn(5, SHAPE.horizon, SHAPE.channels)) for _ in (0, 1)])


@pytest.mark.parametrize("shape", [Shape(16, 1, 1), Shape(53, 70, 3, season=7, covariates=2)])
def test_outputs_have_their_shapes_and_a_float32_forecast_under_autocast(make, shape):
    model = make(shape)
    covariates = torch.randn(5, shape.lookback + shape.horizon, 2) if shape.covariates else None
    with torch.autocast("cpu", torch.bfloat16):
        output = model(*noise(shape), covariates)
    assert output.forecast.shape == (5, shape.horizon, shape.channels)
    assert output.forecast.dtype == torch.float32
    assert output.latent.shape == (5, *model.latent_shape)
    if output.components is not None:
        assert output.components.shape == (5, 3, shape.horizon, shape.channels)
        torch.testing.assert_close(output.components.sum(1), output.forecast)


def test_a_gradient_reaches_every_trainable_weight(make):
    model = stirred(make())
    idle = [
        name for name, own in trainable(model).items() if own.grad is None or not own.grad.any()
    ]
    assert idle == []


def test_saved_weights_alone_restore_the_model(make):
    model, inputs = stirred(make()), noise()
    copy = make(prepared=False).eval()
    state = {name: value.clone().contiguous() for name, value in model.state_dict().items()}
    copy.load_state_dict(load(save(state)))
    assert torch.equal(copy(*inputs).forecast, model(*inputs).forecast)


@pytest.mark.parametrize("level", [0.0, 3.0])
def test_a_constant_input_gives_finite_outputs_and_gradients(make, level):
    window, times = noise()
    inputs = (torch.full_like(window, level), times)
    model = train(make(), [(inputs, torch.ones(5, SHAPE.horizon, SHAPE.channels))])
    output = model(*inputs)
    assert output.forecast.isfinite().all()
    assert output.latent.isfinite().all()
    assert all(weights.isfinite().all() for weights in model.parameters())


def test_the_latent_depends_on_the_window_and_not_on_the_rest_of_the_batch(make):
    model = stirred(make())
    window, times = noise()
    together, alone = model(window, times), model(window[:1], times[:1])
    torch.testing.assert_close(alone.forecast, together.forecast[:1], atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(alone.latent, together.latent[:1], atol=1e-4, rtol=1e-4)
    assert (model(window[1:2], times[:1]).latent - alone.latent).abs().max() > 0.01


def test_a_sinusoid_is_learned(make):
    if make.name == "naive":
        pytest.skip("repeating the last value cannot follow a wave")
    series = waves(400, SHAPE.channels)

    def batch(starts):
        rows = series[starts[:, None] + torch.arange(SHAPE.lookback + SHAPE.horizon)]
        return (rows[:, : SHAPE.lookback], stamps(starts, SHAPE)), rows[:, SHAPE.lookback :]

    model = train(make(), (batch(torch.randint(300, (12,))) for _ in range(60)), rate=5e-3)
    inputs, target = batch(torch.arange(300, 324))
    assert F.mse_loss(model(*inputs).forecast, target) < 0.2 * series.var()


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="torch has no oneDNN")
def test_the_quick_products_change_no_forecast(make, monkeypatch):
    model, inputs = stirred(make()), noise()
    monkeypatch.setattr(quick, "_WIDE", False)
    plain = model(*inputs).forecast
    monkeypatch.setattr(quick, "_WIDE", True)
    monkeypatch.setattr(quick, "LARGE_PRODUCT", 1)
    torch.testing.assert_close(model(*inputs).forecast, plain, atol=1e-4, rtol=1e-4)


class HostTraffic(TorchDispatchMode):
    """Notes what would break a CUDA graph: values read back, or tensors made of Python data."""

    def __init__(self):
        super().__init__()
        self.found = []

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        reads = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
        if reads & set(operator.tags) or operator is torch.ops.aten.lift_fresh.default:
            self.found.append(operator)
        return operator(*args, **(kwargs or {}))


def test_a_training_step_moves_nothing_to_or_from_the_host(make):
    model, inputs = make(), noise()
    with HostTraffic() as traffic:
        forecast = model(*inputs).forecast
        if forecast.requires_grad:
            forecast.sum().backward()
    assert traffic.found == []


class Exported(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, window, times):
        return self.model(window, times)[:2]


@pytest.mark.slow
def test_onnx_gives_the_same_outputs_at_another_batch_size(make):
    module, file = Exported(stirred(make())).eval(), io.BytesIO()
    names = ["window", "times"]
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module,
            noise(batch=1),
            file,
            dynamo=False,
            opset_version=17,
            input_names=names,
            dynamic_axes={name: {0: "batch"} for name in names},
        )
    session = onnxruntime.InferenceSession(file.getvalue())
    inputs = dict(zip(names, noise(), strict=True))
    found = session.run(
        None, {each.name: inputs[each.name].numpy() for each in session.get_inputs()}
    )
    for got, wanted in zip(found, module(**inputs), strict=True):
        torch.testing.assert_close(torch.from_numpy(got), wanted, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("name", MODEL_NAMES)
def test_every_preset_holds_valid_settings(name):
    kind = model_class(name)
    for preset in kind.presets.values():
        build(kind.Config, preset.config)
        build(Recipe, preset.recipe)
    assert preset_of(name, "paper") is preset_of(name, "article")


def test_a_misspelt_model_preset_or_size_gets_a_suggestion():
    with pytest.raises(SettingsError, match="Did you mean 'psformer'"):
        build_model("PSFormr", SHAPE)
    with pytest.raises(SettingsError, match="Did you mean 'paper'"):
        preset_of("tide", "papers")
    with pytest.raises(SettingsError, match="Did you mean 'layers'"):
        build_model("psformer", SHAPE, {"layer": 3})


@pytest.mark.filterwarnings("ignore:.*flash_attention_for_cpu")
@pytest.mark.parametrize("batched", [False, True])
def test_an_ensembles_members_learn_what_they_would_alone(make, batched, monkeypatch):
    together = ensemble.Ensemble([make(), make()]).train()
    if not trainable(together):
        pytest.skip("It learns nothing by gradient.")
    if batched:
        monkeypatch.setattr(ensemble, "one_by_one", ensemble.as_one_batch)
        monkeypatch.setattr(ensemble, "_TALL", 1)
    for layer in together.modules():
        if isinstance(layer, torch.nn.Dropout):
            layer.p = 0.0
    apart, (window, times) = copy.deepcopy(together), noise(batch=6)

    def error(member, **inputs):
        return member(**inputs).forecast.square().mean()

    def descend(module, loss):
        loss.backward()
        for weights in trainable(module).values():
            weights.data -= 0 if weights.grad is None else weights.grad

    with ensemble.in_training(together) as trainee:
        descend(trainee, trainee.each(error, window=window, times=times).sum())
    for member, rows in zip(apart.members, (slice(3), slice(3, 6)), strict=True):
        descend(member, error(member, window=window[rows], times=times[rows]))
    torch.testing.assert_close(together.state_dict(), apart.state_dict(), atol=1e-4, rtol=1e-3)
