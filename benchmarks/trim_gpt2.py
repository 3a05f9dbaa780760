"""Write the part of GPT-2 that `tempo` reads, in half precision, for a machine with no network.

python -m benchmarks.trim_gpt2 FOLDER --blocks 3
"""

import argparse
from pathlib import Path

from safetensors.torch import save

from foretick.models.tempo.checkpoint import FILE_NAME, find_checkpoint, read_checkpoint
from foretick.storage import write_bytes

GPT2_WIDTH = 768
PAPER_TOKENS = 153


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--blocks", type=int, default=6)
    parser.add_argument("--tokens", type=int, default=PAPER_TOKENS)
    asked = parser.parse_args()
    stored = read_checkpoint(find_checkpoint(), asked.blocks, asked.tokens, GPT2_WIDTH)
    target = asked.folder / FILE_NAME
    write_bytes(target, save({name: value.half() for name, value in stored.items()}))
    print(f"Wrote {target} ({target.stat().st_size / 2**20:.1f} MiB).")


if __name__ == "__main__":
    main()
