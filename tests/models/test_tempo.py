import math
import sys

import pytest
import torch
from safetensors.torch import save_file

from foretick.errors import ForetickError, StorageError, TrainingError
from foretick.models.protocol import Shape
from foretick.models.registry import build_model, preset_of
from foretick.models.tempo.checkpoint import (
    FILE_NAME,
    FOLDER_VARIABLE,
    HUB_NAME,
    PROMPT_TOKENS,
    find_checkpoint,
)

SHAPE = Shape(48, 4, 2)
SERIES = torch.zeros(100, 2)


def prepared(config, shape=SHAPE):
    model = build_model("tempo", shape, config)
    model.prepare(SERIES)
    return model.eval()


def assert_same_blocks(model, reference):
    backbone = model.backbones[0]
    reference.h = reference.h[: len(backbone.blocks)]
    tokens = 0.1 * torch.randn(2, model.tokens, model.config.width)
    wanted = reference.eval()(inputs_embeds=tokens, use_cache=False).last_hidden_state
    torch.testing.assert_close(backbone(tokens), wanted, atol=1e-3, rtol=1e-4)
    torch.testing.assert_close(model.prompts.sentences, reference.wte(torch.tensor(PROMPT_TOKENS)))


@pytest.mark.slow
def test_blocks_agree_with_transformers_on_a_checkpoint_that_it_saved(tmp_path):
    from transformers import GPT2Config, GPT2LMHeadModel

    reference = GPT2LMHeadModel(GPT2Config(n_embd=16, n_head=2, n_layer=3))
    for weights in reference.parameters():
        torch.nn.init.normal_(weights, std=0.5)
    reference.save_pretrained(tmp_path)
    model = prepared({"gpt2": str(tmp_path), "width": 16, "heads": 2, "prompt_tokens": 9})
    assert_same_blocks(model, reference.transformer)


@pytest.mark.slow
def test_blocks_and_prompts_agree_with_transformers_on_the_real_gpt2(monkeypatch):
    from transformers import AutoTokenizer, GPT2Model

    monkeypatch.delenv(FOLDER_VARIABLE, raising=False)
    try:
        find_checkpoint()
    except StorageError:
        pytest.skip("GPT-2 cannot be downloaded")
    model = prepared(preset_of("tempo", "paper").config, Shape(336, 4, 1))
    assert_same_blocks(model, GPT2Model.from_pretrained(HUB_NAME))
    sentences = AutoTokenizer.from_pretrained(HUB_NAME).batch_decode(list(map(list, PROMPT_TOKENS)))
    opening = "Predict the future time step given the"
    assert sentences == [f"{opening} {part}" for part in ("trend", "season", "residual")]


def test_the_paper_preset_has_the_published_tokens_and_trainable_weights():
    with torch.device("meta"):
        model = build_model("tempo", Shape(336, 96, 7), preset_of("tempo", "paper").config)
    assert (model.patches.count, model.tokens) == (42, 153)
    backbone = model.backbones[0].parameters()
    assert sum(weights.numel() for weights in backbone if weights.requires_grad) == 6 * 51_456


def test_it_never_runs_on_random_blocks(tiny_gpt2):
    with pytest.raises(TrainingError, match="no GPT-2 weights"):
        build_model("tempo", SHAPE, tiny_gpt2)(torch.randn(1, 48, 2), None)


def test_the_environment_names_the_folder(tiny_gpt2, monkeypatch):
    monkeypatch.setenv(FOLDER_VARIABLE, tiny_gpt2["gpt2"])
    assert prepared({**tiny_gpt2, "gpt2": ""}).backbones[0].positions.any()


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: None, "Cannot open"),
        (lambda path: path.write_text("<html>", encoding="utf-8"), "Cannot open"),
        (lambda path: save_file({"other": torch.ones(1)}, path), "does not hold GPT-2"),
    ],
)
def test_a_folder_without_gpt2_gets_one_message(tiny_gpt2, tmp_path, write, message):
    write(tmp_path / FILE_NAME)
    with pytest.raises(StorageError, match=f"{message}.*{FOLDER_VARIABLE}"):
        prepared({**tiny_gpt2, "gpt2": str(tmp_path)})


def test_a_checkpoint_with_too_few_blocks_is_refused(tiny_gpt2):
    with pytest.raises(StorageError, match=r"needs 3 blocks.*gives 2"):
        prepared({**tiny_gpt2, "blocks": 3})


def test_without_the_hubs_client_the_extra_is_named(monkeypatch):
    monkeypatch.delenv(FOLDER_VARIABLE, raising=False)
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(ForetickError, match=r"\[tempo\]"):
        find_checkpoint()


def test_a_failed_download_says_how_to_supply_the_file(monkeypatch):
    def offline(*_):
        raise ConnectionError

    monkeypatch.delenv(FOLDER_VARIABLE, raising=False)
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    with pytest.raises(StorageError, match=f"downloading them failed.*{FOLDER_VARIABLE}"):
        find_checkpoint()


def test_separate_channels_share_one_model_whatever_their_number_and_level(tiny_gpt2):
    model, window = prepared(tiny_gpt2, Shape(48, 4, 1)), torch.randn(2, 48, 5)
    alone = model(window[:, :, 3:4], None).forecast
    moved = model(1000 + 10 * window, None).forecast[:, :, 3:4]
    torch.testing.assert_close(moved, 1000 + 10 * alone)


def test_the_guide_is_the_stl_split_and_trains_the_learned_one(tiny_gpt2):
    steps = torch.arange(240.0)[:, None]
    trend, season = steps / 40, torch.sin(2 * math.pi * steps / 12)
    model = build_model("tempo", Shape(48, 4, 1, season=12), tiny_gpt2)
    guide = model.prepare(trend + season)
    wanted = torch.stack([trend, season, 0 * steps], dim=2)
    torch.testing.assert_close(guide, wanted, atol=0.01, rtol=0)
    model.guide_loss((trend + season)[None, :48], guide[None, :48]).backward()
    assert all(weights.grad.any() for weights in model.split.parameters())
