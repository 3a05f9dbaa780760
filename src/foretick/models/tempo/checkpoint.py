"""Finding GPT-2's weights, and reading the few that TEMPO uses."""

import os
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from foretick import progress
from foretick.errors import StorageError, import_extra

HUB_NAME = "openai-community/gpt2"
FILE_NAME = "model.safetensors"
FOLDER_VARIABLE = "FORETICK_GPT2"

# "Predict the future time step given the", then "trend", "season" or "residual".
_OPENING = (47, 17407, 262, 2003, 640, 2239, 1813, 262)
PROMPT_TOKENS = tuple((*_OPENING, last) for last in (5182, 1622, 29598))
# A trimmed checkpoint holds the prompts' embeddings under this name, in place of the vocabulary.
PROMPTS = "prompts"

_ADVICE = (
    f"Put {FILE_NAME} from https://huggingface.co/{HUB_NAME} in a folder, and name the folder "
    f"in the environment variable {FOLDER_VARIABLE}."
)


def find_checkpoint(folder: str = "") -> Path:
    """The file in `folder`, or in the environment's folder, or else from the hub."""
    folder = folder or os.environ.get(FOLDER_VARIABLE, "")
    if folder:
        return Path(folder).expanduser() / FILE_NAME
    hub = import_extra("huggingface_hub", "tempo")
    if isinstance(cached := hub.try_to_load_from_cache(HUB_NAME, FILE_NAME), str):
        return Path(cached)
    progress.say(f"Downloading GPT-2 (550 MB, once) from {HUB_NAME}.")
    try:
        return Path(hub.hf_hub_download(HUB_NAME, FILE_NAME))
    # The hub's client raises errors of several HTTP libraries, with no common base.
    except Exception as error:
        raise StorageError(
            f"tempo needs GPT-2's weights, and downloading them failed ({type(error).__name__}). "
            + _ADVICE
        ) from error


def read_checkpoint(path: Path, blocks: int, tokens: int, width: int) -> dict[str, Tensor]:
    """The first `blocks` blocks, the last norm, `tokens` positions and the prompts."""
    wanted = ("wpe.", "ln_f.", PROMPTS, *(f"h.{index}." for index in range(blocks)))
    try:
        with safe_open(path, framework="pt") as file:
            keys = {key.removeprefix("transformer."): key for key in list(file.keys())}
            stored = {
                name: file.get_tensor(key)
                for name, key in keys.items()
                # `attn.bias` is the causal mask, not a weight.
                if name.startswith(wanted) and not name.endswith(".attn.bias")
            }
            if PROMPTS not in stored:
                stored[PROMPTS] = file.get_tensor(keys["wte.weight"])[torch.tensor(PROMPT_TOKENS)]
        positions, found_width = stored["wpe.weight"].shape
    except (OSError, SafetensorError) as error:
        raise StorageError(f"Cannot open GPT-2's weights in {path}: {error}. {_ADVICE}") from error
    except (KeyError, IndexError) as error:
        raise StorageError(f"{path} does not hold GPT-2's weights. {_ADVICE}") from error

    found = sum(name.endswith(".mlp.c_proj.weight") for name in stored)
    if found < blocks or positions < tokens or found_width != width:
        raise StorageError(
            f"This tempo needs {blocks} blocks and {tokens} positions of width {width}; {path} "
            f"gives {found} and {positions} of width {found_width}. {_ADVICE}"
        )
    stored["wpe.weight"] = stored["wpe.weight"][:tokens]
    return stored
