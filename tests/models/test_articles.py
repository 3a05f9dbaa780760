import math
from itertools import pairwise

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import eval_legendre
from torch.nn import functional as F

from foretick.models.articles.blocks import CrossAttention, RunningNorm, time_vector
from foretick.models.articles.fedw_tide import legendre_filters
from foretick.models.articles.plr import PiecewiseLinear
from foretick.models.articles.psformer_relative import RelativeAttention
from foretick.models.articles.spectrum_attention import SpectralSeason, complex_softmax
from foretick.models.protocol import Shape
from foretick.models.registry import build_model, preset_of


@pytest.mark.parametrize(
    ("name", "horizon", "latent"),
    [("fedw-tide", 12, (9, 12)), ("tempo-plr", 24, (24, 9)), ("psformer-relative", 24, (1, 256))],
)
def test_article_presets_give_the_articles_latents_and_use_every_weight(name, horizon, latent):
    preset = preset_of(name, "article")
    model = build_model(name, Shape(preset.lookback, horizon, 9), preset.config)
    output = model(torch.randn(3, 120, 9), torch.randint(2**31, (3, 120 + horizon)))
    assert output.latent.shape == (3, *latent)
    (output.forecast.square().sum() + output.latent.square().sum()).backward()
    assert all(weights.grad.any() for weights in model.parameters())


def test_running_moments_are_those_of_the_training_rows_and_freeze_in_eval_mode():
    norm, batches = RunningNorm(2), 5 + 3 * torch.randn(50, 40, 2)
    for batch in batches:
        norm(batch)
    norm.eval()(batches[0] + 100)
    torch.testing.assert_close(norm.mean, batches.mean((0, 1)))
    torch.testing.assert_close(norm.variance, batches.var((0, 1)), atol=0, rtol=0.01)
    torch.testing.assert_close(norm.restore(norm(batches[0])), batches[0])


def test_the_clock_keeps_seconds_that_float32_would_lose():
    moment = 1_700_000_011
    year, month, week, day = (2 * math.pi * moment / (days * 86_400) for days in (365, 30, 7, 1))
    wanted = torch.tensor([[math.sin(year), math.cos(month), math.sin(week), math.sin(day)]])
    torch.testing.assert_close(time_vector(torch.tensor([moment])), wanted)


def test_query_heads_take_turns_over_the_context_heads():
    cross = CrossAttention(6, 5, heads=4, kv_heads=2, size=3, layers=1, reuse=1)
    x, context, layer = torch.randn(1, 7, 6), torch.randn(1, 8, 5), cross.layers[0]
    keys, values = cross.contexts[0](context[0]).reshape(8, 2, 2, 3).permute(1, 2, 0, 3)
    heads = [
        (query @ keys[head % 2].T / 3**0.5).softmax(1) @ values[head % 2]
        for head, query in enumerate(layer.query(x[0]).chunk(4, dim=1))
    ]
    mixed = F.layer_norm(x + layer.leave(torch.cat(heads, dim=1)), (6,))
    wanted = F.layer_norm(mixed + layer.feed_forward(mixed), (6,))
    torch.testing.assert_close(cross(x, context), wanted)


def test_all_nine_legendre_filters_are_filled():
    wanted = [eval_legendre(order, np.arange(120) / 60 - 1) for order in range(4, 21, 2)]
    np.testing.assert_allclose(legendre_filters(120), wanted, atol=1e-6)


def turning_points(values, threshold):
    line = torch.tensor([values], dtype=torch.float32)
    found = PiecewiseLinear(len(values), 1).turning_points(line, torch.tensor([[threshold]]))
    return found[0].nonzero().flatten().tolist()


def test_the_articles_example_has_four_turning_points():
    assert turning_points([0, 1, 2, 3, 2, 1, 0, 1, 2, 3, 4, 5], 0.2) == [0, 3, 6, 11]


def turns_by_walking(values, at, threshold):
    low = high = at
    while low > 0 and np.ptp(values[low - 1 : high + 1]) < threshold:
        low -= 1
    while high < len(values) - 1 and np.ptp(values[low : high + 2]) < threshold:
        high += 1
    corridor = values[low : high + 1]
    exits = [values[at] - values[end] for end in (max(low - 1, 0), min(high + 1, len(values) - 1))]
    extreme = at - low in (np.argmax(corridor), np.argmin(corridor))
    return extreme and exits[0] * exits[1] >= 0 and any(exits)


@given(st.lists(st.integers(-2, 2), min_size=3, max_size=70), st.integers(0, 8))
def test_halving_finds_the_turning_points_that_walking_finds(moves, threshold):
    values = np.cumsum(moves).tolist()
    inner = [at for at in range(1, len(values) - 1) if turns_by_walking(values, at, threshold)]
    assert turning_points(values, float(threshold)) == [0, *inner, len(values) - 1]


@pytest.mark.parametrize("slots", [3, 20])
def test_segments_are_least_squares_lines_and_the_last_slot_takes_the_rest(slots):
    values = torch.randn(60).cumsum(0)
    starts = turning_points(values.tolist(), 2.0)[:-1]
    assert 3 < len(starts) < 20
    fitted, found = PiecewiseLinear(60, slots)(values[None], torch.tensor([[2.0]]))
    for slot, (start, stop) in enumerate(pairwise([*starts[:slots], 60])):
        places = np.arange(stop - start)
        line = np.polyfit(places, values[start:stop], 1) if len(places) > 1 else [0, values[start]]
        np.testing.assert_allclose(found[0, slot], [*line, len(places) / 60], atol=1e-4)
        np.testing.assert_allclose(fitted[0, start:stop], np.polyval(line, places), atol=1e-4)
    assert not found[0, len(starts) :].any()


def test_without_attention_the_spectrum_gives_its_rows_back():
    rows = torch.randn(2, 3, 20)
    season, imaginary = SpectralSeason(20, layers=0, heads=1, size=1, widening=1)(rows)
    torch.testing.assert_close(season, rows)
    torch.testing.assert_close(imaginary, torch.zeros_like(rows))


def test_complex_softmax_divides_by_the_complex_sum_unless_it_cancels():
    scores = 0.5 * torch.randn(2, 4, 6)
    powers = torch.complex(*scores).exp()
    wanted = powers / powers.sum(1, keepdim=True)
    torch.testing.assert_close(torch.complex(*complex_softmax(scores)), wanted)
    assert complex_softmax(torch.tensor([[[0.0, 0.0]], [[0.0, math.pi]]])).abs().max() <= 10


def test_relative_attention_has_all_five_terms():
    attention, z = RelativeAttention(rows=7, size=4), torch.randn(7, 4)

    def by_head(x):
        return x.reshape(7, 2, 4).transpose(0, 1)

    q, k, v = map(by_head, F.gelu(attention.qkv(z)).chunk(3, dim=1))
    bk, bv = (
        by_head(bias.leave(bias.enter(z @ z.T).tanh()))
        for bias in (attention.key_bias, attention.value_bias)
    )
    scores = q @ k.mT + q @ bk.mT + (k * bk).sum(2)[:, None]
    scores = scores + attention.content_prior @ k.mT + attention.bias_prior @ bk.mT
    heads = ((scores / 2).softmax(2) @ (v + bv)).transpose(0, 1)
    pooled = (heads * attention.head_weights(heads.flatten(1)[None])[0, :, :, None]).sum(1)
    wanted = F.layer_norm(z + attention.feed_forward(pooled), (4,))
    torch.testing.assert_close(attention(z[None])[0], wanted)
