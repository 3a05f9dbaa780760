"""Every reference file, row by row, against pandas told that file's exact format."""

import gzip
import io
import struct
import zipfile

import numpy as np
import pandas as pd
import pytest

from foretick.errors import DataError
from foretick.market.bars import bar_seconds, read_bars, timeframe_name
from foretick.market.symbols import check_tradable, resolve_symbol
from tests.market.samples import PRICES, assert_same_bars

ISO, ISO_DAY, MT5 = "%Y-%m-%d %H:%M:%S", "%Y-%m-%d", "%Y.%m.%d %H:%M:%S"
MT4, PACKED, DOTTED = "%Y.%m.%d %H:%M", "%Y%m%d %H%M%S", "%d.%m.%Y %H:%M:%S.%f"

# Pattern: timeframe, lines before the data, separator, the time's format or unit, and a letter
# for each column: t time, o h l c prices, v volume, s spread, b bid of a tick, - anything else.
FORMATS = {
    "bars/AAPL*": ("H1", 1, "\t", ISO, "tohlcv"),
    "bars/USA500*": ("H1", 1, "\t", ISO, "tohlcv"),
    "bars/BTCUSDT*": ("H1", 1, ",", ISO, "tohlcv"),
    "bars/*2018-2024*": ("H1", 1, ",", "s", "tohlcvs"),
    "bars/*_mt5*": ("H1", 1, "\t", MT5, "ttohlcv-s"),
    "bars/*H1_2023-2024*": ("H1", 1, ",", ISO, "tohlcvs"),
    "bars/*histdata*": ("M1", 0, ";", PACKED, "tohlcv"),
    "bars/*M5*.parquet": ("M5", 1, ",", ISO, "tohlcvs"),
    "bars/*ticks*.parquet": ("M1", 1, ",", ISO, "tb"),
    "bars/XAUUSD_M1*": ("M1", 1, "\t", MT5, "ttohlcv-s"),
    "binance/*2023*": ("H1", 1, ",", "ms", "tohlcv"),
    "binance/*2025*": ("H1", 0, ",", "us", "tohlcv"),
    "cryptodatadownload/*": ("D1", 2, ",", ISO_DAY, "-t-ohlcv"),
    "dukascopy/*BID.csv": ("H1", 1, ",", DOTTED, "tohlcv"),
    "dukascopy/*ticks*": ("M1", 1, ",", f"{DOTTED} GMT+0300", "t-b"),
    "dukascopy/*UTC*": ("M1", 1, ",", f"{DOTTED} UTC", "tohlcv"),
    "dukascopy/*node*": ("D1", 1, ",", "ms", "tohlcv"),
    "finam/YNDX*": ("M1", 1, ",", PACKED, "ttohlcv"),
    "finam/sber*": ("M30", 1, ";", "%Y%m%d %H:%M:%S", "ttohlcv"),
    "histdata/DAT*": ("M1", 0, ";", PACKED, "tohlcv"),
    "histdata/*ticks*": ("M1", 0, ",", f"{PACKED}%f", "tb"),
    "EUR_USD Hist*": ("D1", 1, ",", "%b %d, %Y", "tcohl"),
    "XAU_USD Hist*": ("D1", 1, ",", "%m/%d/%Y", "tcohl"),
    "mt4_csv/*60.csv": ("H1", 0, ",", MT4, "ttohlcv"),
    "mt4_csv/*header*": ("H1", 1, ",", MT4, "ttohlcv"),
    "*1440.hst": ("D1", 0, ",", "s", "tolhcv"),
    "*v400.hst": ("H4", 0, ",", "s", "tolhcv"),
    "*v401.hst": ("H4", 0, ",", "s", "tohlcvs"),
    "*60.hst": ("H1", 0, ",", "s", "tohlcvs"),
    "mt5_bars/*M15*": ("M15", 1, "\t", MT5, "ttohlcv-s"),
    "mt5_bars/GBPUSD*": ("H1", 1, "\t", MT5, "ttohlcv-s"),
    "mt5_bars/XAUUSD*": ("H1", 433, "\t", MT5, "ttohlcv-s"),  # Daily bars come first.
    "mt5_daily/*": ("D1", 1, "\t", "%Y.%m.%d", "tohlcv-s"),
    "mt5_edited/EURUSDH1*": ("H1", 1, "\t", MT5, "tohlcv"),
    "mt5_edited/*M30*": ("M30", 0, ";", MT5, "ttohlcv"),
    "mt5_edited/USDJPY*": ("H1", 1, ",", MT4, "-tohlcv"),
    "mt5_python/*epoch*": ("H1", 1, ",", "s", "tohlcvs"),
    "mt5_python/*H1_iso*": ("H1", 1, ",", ISO, "tohlcvs"),
    "mt5_python/*index*": ("M5", 1, ",", ISO, "-tohlcvs"),
    "EURUSDDaily.csv": ("D1", 0, ",", "%Y.%m.%d", "tohlcv"),
    "mt5_saveas/*M15*": ("M15", 0, ",", MT4, "tohlcv"),
    "ninjatrader/*": ("M1", 0, ";", PACKED, "tohlcv"),
    "other/excel*": ("H4", 1, ",", "%m/%d/%Y %H:%M", "tohlcv"),
    "other/fxcm*": ("H1", 1, ",", ISO, "tochl----v"),
    "other/scaled*": ("H1", 1, ",", ISO, "tohlcv"),
    "other/tab*": ("M1", 1, "\t", ISO, "tohlcvs"),
    "other/truefx*": ("M1", 1, ",", "ISO8601", "tb"),
    "stooq/aapl*": ("D1", 1, ",", PACKED, "--ttohlcv"),
    "stooq/eurusd*": ("D1", 1, ",", ISO_DAY, "tohlc"),
    "tradingview/BINANCE*": ("D1", 1, ",", "ISO8601", "tohlc"),
    "tradingview/INDEX*": ("D1", 1, ",", "s", "tohlc"),
    "yahoo/*comma*": ("D1", 1, ";", ISO_DAY, "t-chlov"),
    "yahoo/[AG]*": ("D1", 1, ",", "ISO8601", "tohlc-v"),
    "yfinance_multiheader/AAPL*": ("D1", 3, ",", ISO_DAY, "tchlov"),
    "yfinance_multiheader/*h4*": ("H4", 2, ",", "ISO8601", "tchlov"),
}
NAMES = dict(zip("ohlcvs", [*PRICES, "tick_volume", "spread"], strict=True))


def text_of(path):
    content = path.read_bytes()
    if path.suffix == ".parquet":
        return pd.read_parquet(path).to_csv(index=False)
    if path.suffix == ".hst":
        layout = "<i5d" if content[:2] == struct.pack("<h", 400) else "<q4dqiq"
        return "\n".join(
            ",".join(map(str, row)) for row in struct.iter_unpack(layout, content[148:])
        )
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            content = archive.read(archive.namelist()[0])
    content = gzip.decompress(content) if path.suffix == ".gz" else content
    return content.decode("utf-16" if content.startswith(b"\xff\xfe") else "utf-8-sig")


def expected_bars(path, skipped, separator, time_format, letters):
    text = io.StringIO(text_of(path))
    cells = pd.read_csv(text, sep=separator, skiprows=skipped, header=None, dtype="str")
    first = letters.index("t")
    written = cells[first] + " " + cells[first + 1] if "tt" in letters else cells[first]
    if time_format in ("s", "ms", "us"):
        times = pd.to_datetime(written.astype("int64"), unit=time_format)
    else:
        times = pd.to_datetime(written, format=time_format).dt.tz_localize(None)
    comma = "." if separator == ";" else ""
    columns = {
        NAMES.get(letter, "bid"): cells[at].str.replace(",", comma).astype(float)
        for at, letter in enumerate(letters)
        if letter not in "t-"
    }
    table = pd.DataFrame(columns).set_index(times).sort_index(kind="stable")
    if "bid" in table:
        return table["bid"].resample("min").ohlc().dropna()
    if path.name == "tab_EURUSD_M1.csv":  # Four prices have lost their decimal mark.
        table[PRICES] = table[PRICES].mask(table[PRICES] > 1000, table[PRICES] / 1000)
    table = table[~table.index.duplicated(keep="last")]
    return table.assign(high=table[PRICES].max(axis=1), low=table[PRICES].min(axis=1))


def reference_files(data):
    files = [*(data / "bars").rglob("*"), *(data / "formats").rglob("*")]
    return [path for path in files if path.is_file()]


@pytest.mark.parametrize("pattern", FORMATS)
def test_a_reference_file_is_read_without_hints(data, pattern):
    paths = [path for path in reference_files(data) if path.match(pattern)]
    assert paths
    timeframe, *layout = FORMATS[pattern]
    for path in paths:
        bars = read_bars(path)
        assert_same_bars(bars, expected_bars(path, *layout))
        assert timeframe_name(bar_seconds(bars)) == timeframe


def test_no_reference_file_is_left_out(data):
    assert not [path for path in reference_files(data) if not any(map(path.match, FORMATS))]


def test_only_the_scaled_file_and_the_unadjusted_split_cannot_be_traded(data):
    refused = set()
    for path in reference_files(data):
        bars = read_bars(path)
        try:
            check_tradable(bars, resolve_symbol(None, bars))
        except DataError:
            refused.add(path.name)
    assert refused == {"AAPL_H1.csv", "scaled_GBPUSDh1.csv"}


def test_hours_built_from_five_minute_bars_equal_the_hourly_file(data):
    built = read_bars(data / "bars" / "EURUSD_M5_2023-2024.parquet", timeframe="H1")
    np.testing.assert_allclose(built, read_bars(data / "bars" / "EURUSD_H1_2023-2024.csv"))
