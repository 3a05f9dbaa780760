import json
import struct

import numpy as np
import pandas as pd
import pytest

from foretick.errors import DataError, SettingsError
from foretick.market.bars import as_bars, bar_seconds, parse_moment, read_bars, timeframe_name
from tests.market.samples import PRICES, assert_same_bars, export_text, make_bars

BARS = make_bars()


def notes(bars):
    return " ".join(bars.attrs["notes"])


def test_an_export_is_read_whole_and_needs_no_note(save):
    bars = read_bars(save(export_text(BARS)))
    pd.testing.assert_frame_equal(bars, BARS, check_freq=False)
    assert bars.attrs == {"source": "EURUSD_H1.csv", "synthetic": False, "notes": []}


@pytest.mark.parametrize(
    "names",
    [
        "Zeit;Eröffnung;Hoch;Tief;Schluss;Volumen;Spread",
        "Время;Открытие;Макс.;Мин.;Закрытие;Объём;Спред",
        "Fecha;Apertura;Máximo;Mínimo;Último;Vol.;Spread",
        "时间;开盘价;最高价;最低价;收盘价;成交量;点差",
        "t;o;h;l;c;v;spread",
        "Index;EURUSD.Open;EURUSD.High;EURUSD.Low;EURUSD.Close;EURUSD.Volume;Spread (points)",
        "date;1. open;2. high;3. low;4. close;5. volume;spread",
        "OpenTime;OpenPrice;HighPrice;LowPrice;ClosePrice;TickVolume;Spread",
        "Aika;Avaus;Ylin;Alin;Päätös;Volume;Spread",
    ],
)
def test_columns_are_recognised_in_any_language_and_order(save, names):
    table = BARS.reset_index().set_axis(names.split(";"), axis=1).iloc[:, [0, 4, 3, 1, 2, 6, 5]]
    assert_same_bars(read_bars(save(table.to_csv(sep=";", decimal=",", index=False))), BARS)


@pytest.mark.parametrize("order", ["ohlc", "ochl", "olhc", "chlo"])
@pytest.mark.parametrize("step", [1, -1])
def test_without_a_header_the_content_shows_each_price(save, order, step):
    columns = [next(name for name in PRICES if name[0] == letter) for letter in order]
    bars = read_bars(save(BARS[::step][[*columns, "tick_volume"]].to_csv(header=False)))
    assert_same_bars(bars, BARS, [*PRICES, "tick_volume"])
    assert "Going by their content" in notes(bars)


def test_a_nameless_spread_is_told_from_a_real_volume_or_a_number_of_trades(save):
    assert_same_bars(read_bars(save(export_text(BARS).partition("\n")[2])), BARS)
    for other in (BARS["tick_volume"] * 3, BARS["tick_volume"] // 3):
        assert not read_bars(save(BARS.assign(spread=other).to_csv(header=False)))["spread"].any()


def test_lookalike_columns_are_not_prices(save):
    table = BARS.assign(**{"Adj Close": BARS["close"] / 2, "Open Interest": 5, "52 week high": 9})
    assert_same_bars(read_bars(save(table.iloc[:, ::-1].to_csv())), BARS)


def test_asks_beside_bids_give_the_spread(save):
    bids = BARS[PRICES]
    table = (bids + 0.00007).round(5).add_prefix("Ask").join(bids.add_prefix("Bid"))
    assert_same_bars(read_bars(save(table.to_csv())), BARS, [*PRICES, "spread"])


def test_a_spread_given_as_a_price_becomes_points(save):
    given = BARS.assign(spread=0.00007)
    assert_same_bars(read_bars(save(given.to_csv())), BARS)
    assert_same_bars(as_bars(given), BARS)


@pytest.mark.parametrize(("version", "layout"), [(400, "<i5d"), (401, "<q4dqiq")])
def test_history_files_of_metatrader_4_are_read(save, version, layout):
    content = struct.pack("<i64s12sii60x", version, b"", b"GBPUSD", 60, 5)
    for time, o, h, low, c, ticks, _ in BARS.itertuples():
        values = (o, low, h, c, ticks) if version == 400 else (o, h, low, c, int(ticks), 7, 0)
        content += struct.pack(layout, int(time.timestamp()), *values)
    bars = read_bars(save(content, "history.hst"))
    assert_same_bars(bars, BARS, [*PRICES, "tick_volume"])
    assert bars.attrs["symbol"] == "GBPUSD"


TICKS = (
    "<DATE>\t<TIME>\t<BID>\t<ASK>\t<LAST>\t<VOLUME>\t<FLAGS>\n"
    "2024.01.08\t10:00:01.100\t1.10001\t1.10009\t\t\t6\n"
    "2024.01.08\t10:00:20.000\t1.10006\t\t\t\t2\n"
    "2024.01.08\t10:00:40.500\t\t1.10012\t\t\t4\n"
    "2024.01.08\t10:02:05.000\t1.09998\t1.10003\t\t\t6\n"
)


def test_ticks_become_minute_bars_of_bids(save):
    bars = read_bars(save(TICKS))
    assert list(bars.index.strftime("%H:%M:%S")) == ["10:00:00", "10:02:00"]
    assert bars.iloc[0].tolist() == [1.10001, 1.10006, 1.10001, 1.10006, 3, 3]
    hour = read_bars(save(TICKS), timeframe="H1")
    assert hour.to_numpy().tolist() == [[1.10001, 1.10006, 1.09998, 1.09998, 4, 3]]


@pytest.mark.parametrize(("name", "rule"), [("H4", "4h"), ("1d", "D"), ("W1", "W"), ("MN1", "MS")])
def test_longer_bars_equal_those_of_pandas(name, rule):
    bars = make_bars(2000)
    how = dict(zip(bars.columns, ["first", "max", "min", "last", "sum", "min"], strict=True))
    expected = bars.resample(rule, closed="left", label="left").agg(how).dropna()
    built = as_bars(bars, timeframe=name)
    assert_same_bars(built, expected)
    assert timeframe_name(bar_seconds(built)) == name.replace("1d", "D1")


@pytest.mark.parametrize("name", ["M15", "M90", "H5", "hourly"])
def test_a_timeframe_that_cannot_be_built_is_refused(name):
    with pytest.raises(SettingsError):
        as_bars(BARS, timeframe=name)


def test_of_repeated_stamps_the_last_stays():
    unfinished = BARS[199:200].assign(close=BARS["open"].iloc[199])
    bars = as_bars(pd.concat([BARS[:199], unfinished, BARS[190:]]))
    assert_same_bars(bars, BARS)
    assert "repeated stamps: 10" in notes(bars)


def test_highs_and_lows_are_widened_to_hold_open_and_close():
    given = BARS.copy()
    given.iloc[5, 3] = 2.0
    bars = as_bars(given)
    assert bars["high"].iloc[5] == 2.0
    assert given["high"].iloc[5] < 2.0
    assert "Widened" in notes(bars)


def test_a_decimal_mark_that_a_spreadsheet_took_for_grouping_is_put_back():
    expected = BARS.copy()
    expected.iloc[5, :3] = 1.101, 1.104, 1.095
    mangled = expected.copy()
    mangled.iloc[5, :3] = 1101, 1104, 1095
    assert_same_bars(bars := as_bars(mangled), expected)
    assert "from 3 prices" in notes(bars)


def test_rows_that_lack_a_price_are_dropped_and_not_filled():
    given = BARS.copy()
    given.iloc[5, 1], given.iloc[9, :4] = np.nan, 0
    assert_same_bars(as_bars(given), BARS.drop(BARS.index[[5, 9]]))


def test_a_last_row_that_is_cut_short_is_dropped(save):
    text = export_text(BARS).rstrip().rsplit("\t", 3)[0][:-3]
    assert_same_bars(read_bars(save(text)), BARS[:-1])


def test_daily_bars_before_the_hourly_ones_are_dropped():
    days = make_bars(300, "D")
    hours = BARS[15:100].set_axis(BARS.index[15:100] + (days.index[-1] - BARS.index[0]))
    bars = as_bars(pd.concat([days, hours]))
    assert_same_bars(bars, hours)
    assert "daily bars before the H1 ones: 300" in notes(bars)


def test_flat_bars_that_fill_a_weekend_are_dropped():
    padded = BARS.asfreq("h")
    last = padded["close"].ffill()
    padded = padded.fillna(dict.fromkeys(PRICES, last)).fillna(0)
    assert_same_bars(as_bars(padded), BARS)


def test_gaps_are_counted_but_weekends_and_daily_breaks_are_not(save):
    bars = BARS[BARS.index.hour > 0].drop(BARS.index[30:35])
    assert "breaks: 1, the longest from 2024-01-09 05:00" in notes(
        read_bars(save(export_text(bars)))
    )


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (BARS[["close"]], "no column for the open or high or low"),
        (BARS.drop(columns="high").assign(adj_close=BARS["high"]), "no column for the high"),
        (BARS.rename(columns={"high": "low", "low": "high"}), "high below its low"),
        (BARS.set_axis(BARS.index.normalize()), "lost its hours"),
        (BARS.assign(symbol=["EURUSD", "GBPUSD"] * 200), "mixes 2 symbols"),
        (pd.concat([BARS, BARS * 2], axis=1), "several columns"),
        (BARS[:0], "no bars"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_table_that_is_not_one_symbols_bars_names_the_cause(save, table, cause):
    for source in (save(table.to_csv()), table):
        with pytest.raises(DataError, match=cause):
            as_bars(source)


def test_a_clean_frame_is_copied_only_when_either_side_is_written_to():
    given = BARS.copy()
    bars = as_bars(given)
    assert np.shares_memory(bars["close"].to_numpy(), given["close"].to_numpy())
    bars.iloc[0, 3], given.iloc[1, 0] = 9.0, 9.0
    assert (given.iloc[0, 3], bars.iloc[1, 0]) == (BARS.iloc[0, 3], BARS.iloc[1, 0])


@pytest.mark.parametrize("text", [export_text(BARS), export_text(BARS[::-1]), TICKS], ids=len)
def test_bars_that_were_read_can_be_written_to(save, text):
    bars = read_bars(save(text))
    bars.iloc[:2, 3] = 9.0
    assert (bars["high"] < bars["close"]).sum() == 2


@pytest.mark.parametrize(
    "frame",
    [
        BARS.reset_index().assign(time=BARS.index.as_unit("s").asi8),
        BARS.tz_localize("Etc/GMT-2").rename(columns=str.title),
        BARS.set_axis(["Open", "High", "Low", "Close", "Volume", "Spread"], axis=1),
        BARS.set_axis(BARS.index.astype(str)),
        pd.concat({"EURUSD": BARS}, axis=1).swaplevel(axis=1),
    ],
    ids=["unix seconds", "zone", "capitals", "text index", "two levels"],
)
def test_a_users_own_frame_is_read_like_a_file(frame):
    assert_same_bars(as_bars(frame), BARS)


def test_a_misspelt_keyword_gets_a_suggestion():
    with pytest.raises(SettingsError, match="timeframe"):
        as_bars(BARS, time_frame="H4")


def test_date_flags_take_dates_and_times_but_never_guess():
    assert parse_moment("2024.01.31 23:00", "--test-to") == pd.Timestamp("2024-01-31 23:00")
    assert parse_moment(pd.Timestamp("2024-01-31", tz="CET"), "-") == pd.Timestamp("2024-01-31")
    for text in ("2024-02-30", "01/02/2024", "now", ""):
        with pytest.raises(SettingsError, match="--test-to"):
            parse_moment(text, "--test-to")


def test_inspect_says_what_was_read(cli, save):
    path = save(export_text(pd.concat([BARS, BARS[-1:]])))
    facts = json.loads(cli("inspect", path, "--json").stdout)
    assert (facts["bars"], facts["timeframe"], facts["symbol"]) == (400, "H1", "EURUSD")
    assert (facts["first"], facts["last"]) == ("2024-01-08 00:00:00", str(BARS.index[-1]))
    assert facts["last_close"] == BARS["close"].iloc[-1]
    assert "repeated stamps" in cli("inspect", path).stdout
    assert json.loads(cli("inspect", path, "--json", "--timeframe", "H4").stdout)["bars"] == 100


def test_inspect_reads_what_cannot_be_traded_and_refuses_what_cannot_be_read(cli, save):
    assert "--price-scale" in cli("inspect", save(export_text(BARS * 1e5, 0))).stdout
    failed = cli("inspect", save("no table"), "--json")
    assert (failed.exit_code, failed.stdout) == (2, "")
