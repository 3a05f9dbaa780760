"""What each column of a table of prices means: by its name, or else by what it holds."""

import re
from itertools import permutations

import numpy as np
from numpy.typing import NDArray

from foretick.errors import DataError
from foretick.market.tables import TimeTable, name_words

PRICES = ("open", "high", "low", "close")

# Names without accents or spaces, the surest first. A | separates ranks.
_NAMES = {
    "open": """open o opening eroffnung eroffnungskurs offnen eroff ouverture ouv apertura abertura
        otwarcie acilis открытие откр 开盘 开盘价 開盤 始値 시가 | first erster""",
    "high": """high h highest hoch hochst hochstkurs tageshoch haut plushaut maximo maxima massimo
        najwyzszy yuksek hoog максимум макс 最高 最高价 高値 고가 | max maximum hi""",
    "low": """low l lowest tief tiefst tiefstkurs tagestief bas plusbas minimo minima najnizszy
        dusuk laag минимум мин 最低 最低价 安値 저가 | min minimum lo""",
    "close": """close c closing closelast schluss schlusskurs cloture fermeture cierre fechamento
        chiusura zamkniecie kapanis slot закрытие закр 收盘 收盘价 收盤 終値 종가 | last zuletzt
        letzter dernier ultimo ostatnio settle | price kurs prix precio preco prezzo цена |
        adjclose adjustedclose""",
    "tick_volume": """tickvolume tickvol tickqty ticks тиковыиобъем | volume vol v volumen wolumen
        hacim объем 成交量 出来高 거래량 | realvolume""",
    "spread": "spread спред 点差",
    "bid": "bid",
    "ask": "ask offer",
    "symbol": "symbol ticker instrument pair simbolo символ тикер",
}
_MEANINGS = {
    name: (meaning, rank)
    for meaning, ranks in _NAMES.items()
    for rank, names in enumerate(ranks.split("|"))
    for name in name_words(names)
}
_SIDES = {"bid": 0, "mid": 1, "ask": 2}
# A name with one of these words is about something else, such as `open interest`.
_OTHER = re.compile(r"time|date|interest|^int$|^oi$|^adj|^prev|change|chg|week|^[es]?ma$|^size$")
_AS_PART_OF_A_NAME = 10
_SAMPLED_ROWS = 500
_MOSTLY = 0.9

Columns = dict[str, int]


def named_columns(table: TimeTable) -> Columns:
    """The best-named column of each meaning. Beside bids, asks are `ask_open` and so on."""
    ranked: dict[str, list[tuple[int, int]]] = {}
    for at in table.value_columns:
        for meaning, rank in _meanings(table.names[at]):
            if not table.is_empty(at):
                ranked.setdefault(meaning, []).append((rank, at))
    for meaning in PRICES:
        rivals = sorted(ranked.get(meaning, []))[:2]
        if len(rivals) == 2 and rivals[0][0] == rivals[1][0]:
            first, second = (at for _, at in rivals)
            if not np.array_equal(table.numbers(first), table.numbers(second), equal_nan=True):
                raise DataError(
                    f"{table.source} has several columns for the {meaning}: "
                    f"{table.names[first]!r} and {table.names[second]!r}. Keep one symbol's prices."
                )
    return {meaning: min(found)[1] for meaning, found in ranked.items()}


def _meanings(name: str) -> list[tuple[str, int]]:
    words = name_words(name)
    if known := _MEANINGS.get("".join(words)):
        return [known]
    if any(map(_OTHER.search, words)):
        return []
    glued = re.fullmatch(r"(bid|mid|ask)?(.*?)(bid|mid|ask)?(?:price)?", "".join(words))
    assert glued
    side = glued[1] or glued[3] or next((word for word in words if word in _SIDES), "")
    parts = [glued[2], *(word for word in words if len(word) > 2 or not word.isascii())]
    found = [_MEANINGS[part] for part in parts if part in _MEANINGS and part not in _SIDES]
    if side in ("bid", "ask") and (not found or glued[2] in ("", "price")):
        return [(side, _AS_PART_OF_A_NAME)]
    if not found:
        return []
    meaning, rank = min(found, key=lambda each: each[1])
    ranked = [(meaning, _AS_PART_OF_A_NAME + 3 * rank + _SIDES.get(side, 0))]
    return [*ranked, (f"ask_{meaning}", 0)] if side == "ask" else ranked


def bar_columns(table: TimeTable, named: Columns) -> Columns | None:
    """Four neighbouring columns that behave as open, high, low and close and fit `named`."""
    others = {at for meaning, at in named.items() if meaning not in PRICES}
    numeric = [at for at in _unclaimed(table) if at not in others][:12]
    for start in range(len(numeric) - 3):
        window = numeric[start : start + 4]
        order = _bar_order(np.stack([_head(table, at) for at in window]))
        found = dict(zip(PRICES, (window[at] for at in order), strict=False))
        if found and all(named.get(meaning, at) == at for meaning, at in found.items()):
            return found
    return None


def quote_columns(table: TimeTable) -> Columns:
    """The first column of numbers, or the bid and the ask among those that stay close to it."""
    numeric = _unclaimed(table)[:3]
    if not numeric:
        return {}
    prices = {at: _head(table, at) for at in numeric}
    first = prices[numeric[0]]
    near = [at for at in numeric if np.mean(np.abs(prices[at] - first) <= 0.02 * first) >= _MOSTLY]
    near.sort(key=lambda at: np.nansum(prices[at] - first))
    return {"bid": near[0], "ask": near[-1]} if len(near) > 1 else {"close": numeric[0]}


def trailing_columns(table: TimeTable, found: Columns) -> Columns:
    """Nameless columns after the prices: a volume, then MetaTrader's real volume and spread."""
    last = max(found.values())
    rest = [at for at in _unclaimed(table) if at > last and not table.names[at]]
    if "tick_volume" not in found and rest:
        found = found | {"tick_volume": rest.pop(0)}
    for at in rest if len(rest) <= 2 and "spread" not in found else ():
        values, ticks = _head(table, at), _head(table, found["tick_volume"])
        # A real volume, where there is one, is no less than the number of ticks. A number of
        # trades varies with the volume, which a spread does not.
        is_whole = (np.append(values, ticks) == np.rint(np.append(values, ticks))).all()
        is_count = np.sum(np.sign(np.diff(values)) * np.sign(np.diff(ticks))) > 0.4 * len(ticks)
        if is_whole and not is_count and ((values > 0) & (values < ticks)).any():
            return found | {"spread": at}
    return found


def _unclaimed(table: TimeTable) -> list[int]:
    """Columns of numbers after the time whose names do not say that they are something else."""
    return [
        at
        for at in table.value_columns
        if table.is_numeric(at)
        and not table.is_empty(at)
        and not any(map(_OTHER.search, name_words(table.names[at])))
        and (at > table.time_columns[0] or table.time_columns[0] > 3)
    ]


def _head(table: TimeTable, at: int) -> NDArray[np.float64]:
    values = table.numbers(at)[:_SAMPLED_ROWS]
    return values[::-1] if table.stamps[0] > table.stamps[len(values) - 1] else values


def _bar_order(values: NDArray[np.float64]) -> tuple[int, ...]:
    """Which of four rows is the open, high, low and close; nothing if they are no bars."""
    values = values[:, ~np.isnan(values).any(axis=0)]
    top, bottom = values.max(axis=0), values.min(axis=0)
    if not values.size or np.median(top - bottom) > 0.4 * np.median(np.abs(top)):
        return ()

    def fit(order: tuple[int, ...]) -> float:
        return float(np.mean((values[order[1]] == top) & (values[order[2]] == bottom)))

    first, high, low, second = best = max(permutations(range(4)), key=fit)
    if fit(best) < _MOSTLY:
        return ()
    # A bar opens near the close before it. Unless the rows clearly differ, the open comes first.
    forwards = np.abs(values[first, 1:] - values[second, :-1]).sum()
    backwards = np.abs(values[second, 1:] - values[first, :-1]).sum()
    is_reversed = values.shape[1] >= 20 and backwards < 0.7 * forwards
    return (second, high, low, first) if is_reversed else best
