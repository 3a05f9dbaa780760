"""Anyone's decisions through the tester."""

from typing import Any, TypeAlias

import pandas as pd

from foretick.errors import DataError, SettingsError, unknown_name
from foretick.market.bars import READING_KEYS, as_bars, parse_moment
from foretick.market.symbols import Symbol, resolve_symbol
from foretick.pipeline.result import Result, claim_folder
from foretick.settings import build
from foretick.storage import PathLike
from foretick.trading.backtest import replay
from foretick.trading.settings import AccountSettings, Limits, split_flags
from foretick.trading.venue import build_venue

Table: TypeAlias = pd.DataFrame | PathLike
Moment: TypeAlias = str | pd.Timestamp | None


def backtest(
    bars: Table,
    decisions: Table,
    *,
    symbol: PathLike | Symbol | None = None,
    test_from: Moment = None,
    test_to: Moment = None,
    convert: Table | None = None,
    finer: Table | None = None,
    trials: int = 1,
    out: PathLike | None = None,
    overwrite: bool = False,
    **flags: Any,
) -> Result:
    """Trade `decisions` (lots, stop_loss and take_profit, indexed by time) on `bars`.

    `flags` are the command's other flags, such as `spread=10` or `deposit=5000`. Only the limits
    given are applied. `trials` is how many strategies were tried on these bars. With `out`, the
    result files are written there.
    """
    if trials < 1:
        raise SettingsError(f"--trials is {trials}; count this strategy too, so 1 or more.")
    reading = {key: flags.pop(key) for key in READING_KEYS if key in flags}
    account_flags, limit_flags, unknown = split_flags(flags)
    if unknown:
        known = *AccountSettings.__struct_fields__, *Limits.__struct_fields__, *READING_KEYS
        raise unknown_name("setting", min(unknown), known)
    account, limits = build(AccountSettings, account_flags), build(Limits, limit_flags)
    if out is not None:
        claim_folder(out, overwrite)

    frame = as_bars(bars, **reading)
    start, stop = tested_range(frame, test_from, test_to)
    specification = resolve_symbol(symbol, frame)
    venue = build_venue(frame, specification, account, convert=convert, finer=finer)
    spelling = {key: reading.get(key) for key in ("date_order", "decimal")}
    outcome = replay(venue, decisions, start, stop, limits, **spelling)

    settings = {"account": venue.account, "limits": limits, "symbol": specification}
    result = Result(
        outcome, title=f"Backtest of {specification.name}", trials=trials, settings=settings
    )
    if out is not None:
        result.save(out)
    return result


def tested_range(
    bars: pd.DataFrame, test_from: Moment, test_to: Moment, default_start: int = 0
) -> tuple[int, int]:
    """The first bar tested, and the one after the last."""
    start, stop = (
        default if moment is None else int(bars.index.searchsorted(parse_moment(moment, flag)))
        for moment, flag, default in (
            (test_from, "--test-from", default_start),
            (test_to, "--test-to", len(bars)),
        )
    )
    if stop - start < 2:
        first = test_from or bars.index[min(default_start, len(bars) - 1)]
        raise DataError(
            f"A test needs 2 bars or more, and there are {max(stop - start, 0)} from {first} to "
            f"{test_to or 'the end'}. The bars run from {bars.index[0]} to {bars.index[-1]}; "
            "--test-from must lie among them, and before --test-to."
        )
    return start, stop
