"""Damaged files give sound bars or a plain message, and nothing else."""

import gzip
import io
import random
import struct

import numpy as np
import pytest

from foretick.errors import ForetickError
from foretick.market.bars import read_bars
from foretick.market.inspection import inspect_bars
from foretick.market.tables import read_rows, read_time_table
from tests.market.samples import PRICES, export_text, make_bars

PIECES = [
    *(bytes([code]) for code in b'\t,;|"\n\r .:-/0\0\xff('),
    *b"nan inf 1e999 -1 99999999999999999999 0000-00-00 24:00 PM +14:00 Total time bid".split(),
    *b"open year month 2024 1/2/03 Jan \xe5\xb9\xb4 \xef\xbb\xbf 1,234 45000.5".split(),
]


def originals():
    bars = make_bars(12)
    book = io.BytesIO()
    bars.to_excel(book)
    records = (struct.pack("<i5d", int(row[0].timestamp()), *row[1:6]) for row in bars.itertuples())
    ticks = bars[["low", "high"]].set_axis(["bid", "ask"], axis=1)
    texts = [
        export_text(bars),
        export_text(bars[:2]),
        bars.to_csv(header=False, date_format="%Y%m%d,%H%M%S").replace('"', ""),
        bars.to_csv(sep=";", decimal=",", date_format="%d.%m.%y %I:%M %p"),
        bars.set_axis(bars.index.as_unit("s").asi8).to_csv(),
        ticks.to_csv(date_format="%Y-%m-%dT%H:%M:%S.%f+02:00"),
        "year,month,day,open,high,low,close\n2024,1,2,1,2,1,2\n2024,1,3,2,3,1,2\n",
    ]
    return [
        *(text.encode() for text in texts),
        texts[0].encode("utf-16"),
        gzip.compress(texts[0].encode(), mtime=0),
        struct.pack("<i144x", 400) + b"".join(records),
        bars.to_parquet(),
        book.getvalue(),
    ]


def damage(content, chance):
    for _ in range(chance.choice([1, 1, 2, 4, 12])):
        at = chance.randrange(len(content) + 1)
        piece, removed = chance.choice([
            (chance.choice(PIECES), chance.choice([0, 1, 8])),
            (chance.randbytes(1), 1),
            (chance.randbytes(8), 8),
            (b"", chance.choice([1, 10, 60, len(content)])),
        ])  # fmt: skip
        if chance.random() < 0.1:
            content = content.replace(content[at : at + 2] or b"\n", piece)
        else:
            content = content[:at] + piece + content[at + removed :]
    return content


def read_sound_bars(path):
    bars = read_bars(path)
    assert bars.index.is_monotonic_increasing and bars.index.is_unique
    assert np.isfinite(bars.to_numpy()).all()
    assert bars["high"].equals(bars[PRICES].max(axis=1))
    assert bars["low"].equals(bars[PRICES].min(axis=1))
    inspect_bars(bars)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "seeds", [range(300), pytest.param(range(300, 5000), marks=pytest.mark.slow)]
)
def test_a_damaged_file_never_ends_in_a_traceback(save, seeds):
    files, refusals = originals(), 0
    for seed in seeds:
        chance = random.Random(seed)
        path = save(damage(chance.choice(files), chance))
        try:
            chance.choice([read_sound_bars, read_sound_bars, read_time_table, read_rows])(path)
        except ForetickError:
            refusals += 1
    assert 0.1 < refusals / len(seeds) < 0.9
