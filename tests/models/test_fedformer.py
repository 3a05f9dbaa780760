import numpy as np
import pytest
import torch
from torch.nn import functional as F

from foretick.errors import SettingsError
from foretick.models.fedformer.config import FourierConfig, WaveletConfig
from foretick.models.fedformer.decomposition import Decomposition, MovingMeans
from foretick.models.fedformer.fourier import FourierBlock, attend_modes
from foretick.models.fedformer.wavelet import Multiwavelet, WaveletBlock, wavelet_filters
from foretick.models.protocol import Shape
from foretick.models.registry import build_model, preset_of

PROJECTION = 512 * 513
# One kernel needs no gates, and the two seasonal norms' shifts would cancel.
WITHOUT_EFFECT = 16 + 2 * 512


@pytest.mark.parametrize(
    ("name", "released", "second_core", "value_projections"),
    [
        ("fedformer", 20_231_703, 2 * 8 * 64 * 64 * 48, 1),
        ("fedformer-wavelet", 212_912_295, 101_713_480, 2),
    ],
)
def test_parameters_are_the_released_models_plus_the_corrections(
    name, released, second_core, value_projections
):
    config = {**preset_of(name, "paper").config, "kernels": (24,)}
    with torch.device("meta"):
        model = build_model(name, Shape(96, 96, 7), config)
    wanted = released + second_core + value_projections * PROJECTION - WITHOUT_EFFECT
    assert sum(weights.numel() for weights in model.parameters()) == wanted


def mixed_by_fft(x, mixer, bins):
    """Multiply the bins of `x` (steps, batch, width) by a mixer's matrices, with a real FFT."""
    spectrum = torch.fft.rfft(x, dim=0)
    weight = torch.complex(*mixer.weight[: len(bins)].unbind(2))
    mixed = torch.zeros_like(spectrum)
    by_head = spectrum[bins].unflatten(2, (mixer.heads, -1))
    mixed[bins] = torch.einsum("mbhi,mhio->mbho", by_head, weight).flatten(2)
    return torch.fft.irfft(mixed, len(x), dim=0)


@pytest.mark.parametrize("steps", [20, 21])
def test_the_fourier_block_returns_each_mode_to_its_own_bin(steps):
    block = FourierBlock(steps, FourierConfig(width=6, heads=2, modes=5, selection="random"))
    torch.nn.init.normal_(block.mix.weight)
    bins = torch.fft.rfft(block.modes.analysis[::2]).abs().argmax(1)
    assert bins.tolist() != list(range(5))
    x = torch.randn(steps, 3, 6)
    wanted = block.leave(mixed_by_fft(block.enter(x), block.mix, bins))
    torch.testing.assert_close(block(x), wanted)


def test_attention_between_modes_is_the_complex_tanh_away_from_its_poles():
    spectra = [0.3 * torch.randn(2 * modes, 1, 4) for modes in (3, 5, 5)]
    query, key, value = (torch.complex(each[::2, 0], each[1::2, 0]) for each in spectra)
    wanted = torch.tanh(query @ key.T / 2) @ value / 10**0.5
    found = attend_modes(*spectra, 4, "tanh")
    torch.testing.assert_close(torch.complex(found[::2, 0], found[1::2, 0]), wanted)


def test_attention_stays_bounded_at_a_pole():
    query = torch.tensor([0.0, np.pi / 2]).reshape(2, 1, 1)
    one = torch.tensor([1.0, 0.0]).reshape(2, 1, 1)
    assert attend_modes(query, one, one, 1, "tanh").abs().max() < 5


def test_the_trend_is_a_gated_blend_of_moving_means():
    split, x = Decomposition(MovingMeans(30, (3, 6))), torch.randn(30, 2, 4)
    rows = x.permute(1, 2, 0)
    means = [F.avg_pool1d(F.pad(rows, (k // 2, (k - 1) // 2), "replicate"), k, 1) for k in (3, 6)]
    first = torch.sigmoid(-split.slope.diff(dim=0)[0] * rows - split.offset.diff(dim=0)[0])
    season, trend = split(x)
    torch.testing.assert_close(trend.permute(1, 2, 0), first * means[0] + (1 - first) * means[1])
    torch.testing.assert_close(season + trend, x)


def test_order_two_filters_have_their_known_values():
    a, b, c = 0.7071, 0.6124, 0.3536
    wanted = [[a, 0, a, 0], [-b, c, b, c], [c, b, -c, b], [0, a, 0, -a]]
    np.testing.assert_allclose(wavelet_filters(2), wanted, atol=1e-4)


@pytest.mark.parametrize("order", [1, 4, 8, 16])
def test_filters_are_orthogonal(order):
    filters = wavelet_filters(order)
    np.testing.assert_allclose(filters @ filters.T, np.eye(2 * order), atol=1e-12)


def test_synthesis_undoes_analysis():
    wavelet, x = Multiwavelet(21, order=3, signals=2, skipped=0), torch.randn(21, 5, 6)
    levels = wavelet.analyse(x)
    details = [F.pad(level[:, 3:], (0, 0, 3, 0)) for level in levels]
    torch.testing.assert_close(wavelet.synthesise(levels[-1][:, :3], details), x)


def test_the_wavelet_block_equals_mixing_level_by_level():
    block = WaveletBlock(96, WaveletConfig(width=4, order=2, block_signals=3))
    mixers = (block.detail_to_detail, block.smooth_to_detail, block.detail_to_smooth)
    for mixer in mixers:
        torch.nn.init.normal_(mixer.weight)

    def mixed(part, mixer):
        rows = part.unflatten(2, (5, 3)).transpose(1, 2).flatten(2)
        rows = mixed_by_fft(rows, mixer, torch.arange(min(16, len(part) // 2 + 1)))
        return rows.unflatten(2, (2, 3)).transpose(1, 2).flatten(2)

    x = torch.randn(96, 5, 4)
    levels = [level.chunk(2, dim=1) for level in block.wavelet.analyse(block.enter(x))]
    assert [len(smooth) for smooth, _ in levels] == [64, 32, 16]
    updates = [
        torch.cat([mixed(d, mixers[2]), mixed(d, mixers[0]) + mixed(s, mixers[1])], dim=1)
        for s, d in levels
    ]
    coarsest = block.coarsest(levels[-1][0].mT).mT
    torch.testing.assert_close(block(x), block.leave(block.wavelet.synthesise(coarsest, updates)))


@pytest.mark.parametrize("name", ["fedformer", "fedformer-wavelet"])
def test_the_encoder_moves_the_forecast_after_a_little_training(name):
    model = build_model(name, Shape(32, 8, 1))
    optimiser = torch.optim.Adam(model.parameters(), 2e-3, fused=True)
    window, times = torch.randn(8, 32, 1), torch.zeros(8, 40, dtype=torch.int64)
    for _ in range(15):
        optimiser.zero_grad()
        F.mse_loss(model(window, times).forecast, window[:, :8]).backward()
        optimiser.step()
    before = model(window, times).forecast
    torch.nn.init.zeros_(model.encoder_norm.weight)
    assert (model(window, times).forecast - before).std() > 0.01


def test_heads_must_divide_the_width():
    with pytest.raises(SettingsError, match="must divide"):
        build_model("fedformer", Shape(32, 8, 1), {"heads": 5})


def test_a_shifted_window_gives_a_shifted_forecast_without_revin():
    model = build_model("fedformer-wavelet", Shape(32, 8, 2), {"revin": False})
    window, times = torch.randn(3, 32, 2), torch.zeros(3, 40, dtype=torch.int64)
    torch.testing.assert_close(model(window + 9, times).forecast, model(window, times).forecast + 9)
