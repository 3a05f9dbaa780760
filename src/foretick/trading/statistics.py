"""The figures of a MetaTrader 5 report, by MetaTrader's formulas. None means "not defined"."""

import math
from typing import Any

import numpy as np
import pandas as pd

from foretick.market.timeframes import DAY

Figures = dict[str, Any]

TRADING_DAYS = 252
LOWEST_SHARPE = -5.0
HIGHEST_Z_CONFIDENCE = 99.74


def deal_statistics(deals: pd.DataFrame, deposit: float) -> Figures:
    """Figures from `deals` (side, entry, profit, commission, swap, perhaps transfer), oldest first.

    A trade is one closing deal. As in the terminal, commission on an entry counts towards the
    gross loss, but not towards any trade's result.
    """
    money = np.round(deals[["profit", "commission", "swap"]].to_numpy(float).sum(axis=1), 8)
    closing = (deals["entry"] != "in").to_numpy()
    transfers = deals.get("transfer", np.zeros(len(deals)))
    results = money[closing]
    # The balance as if nothing had been paid in or taken out since the deposit.
    balance, paid_in = deposit + np.cumsum(np.r_[0, money]), np.cumsum(np.r_[0, transfers])
    after_trades = np.r_[True, closing]
    net, gross_profit, gross_loss = money.sum(), money[money > 0].sum(), money[money < 0].sum()
    return {
        "deposit": float(deposit),
        "net_profit": _money(net),
        "gross_profit": _money(gross_profit),
        "gross_loss": _money(gross_loss),
        "profit_factor": ratio(gross_profit, -gross_loss),
        "expected_payoff": ratio(net, len(results)),
        "commission": _money(deals["commission"].sum()),
        "swap": _money(deals["swap"].sum()),
        "transfers": _money(paid_in[-1]),
        "trades": len(results),
        "deals": len(deals),
        **_wins_and_losses(results, was_long=(deals["side"] == "sell").to_numpy()[closing]),
        **_streaks(results),
        **_drawdowns("balance", balance, paid_in),
        **_growth(balance[after_trades], paid_in[after_trades]),
        "sharpe_per_trade": _trade_sharpe(results, (balance + paid_in)[1:][closing] - results),
    }


def equity_statistics(equity: np.ndarray, deposit: float, bar_seconds: int) -> Figures:
    """Figures from the equity at each bar's close."""
    curve = np.r_[deposit, equity]
    figures = _drawdowns("equity", curve)
    figures["recovery_factor"] = ratio(curve[-1] - deposit, figures["equity_drawdown_maximal"])
    figures["sharpe_mt5"] = _bar_sharpe(curve, bar_seconds)
    return figures


def holding_times(trades: pd.DataFrame, shortest: int = 0) -> Figures:
    """The shortest, longest and mean time from `open_time` to `close_time`, in whole seconds.

    Like the terminal, this takes a day off for each Saturday and Sunday that a trade runs into.
    """
    opened, closed = (trades[f"{end}_time"].to_numpy() for end in ("open", "close"))
    whole = (closed - opened) / np.timedelta64(1, "s")
    first, end = (each.astype("M8[D]") + 1 for each in (opened, closed))
    weekends = DAY * np.busday_count(first, end, weekmask="Sat Sun")
    seconds = np.where(whole >= weekends, whole - weekends, whole)
    return {
        f"{name}_holding_seconds": max(int(summarise(seconds)), shortest) if len(seconds) else None
        for name, summarise in (("minimal", min), ("maximal", max), ("average", np.mean))
    }


def ratio(above: float, below: float) -> float | None:
    return float(above / below) if below else None


def _money(amount: float) -> float:
    # Drops the noise of summing floats, and the sign of a negative zero.
    return round(float(amount), 6) + 0.0


def _wins_and_losses(results: np.ndarray, was_long: np.ndarray) -> Figures:
    won = results >= 0
    wins, losses = results[won], results[~won]
    return {
        "profit_trades": len(wins),
        "profit_trades_percent": ratio(100 * len(wins), len(results)),
        "loss_trades": len(losses),
        "loss_trades_percent": ratio(100 * len(losses), len(results)),
        "long_trades": int(was_long.sum()),
        "long_trades_won_percent": ratio(100 * won[was_long].sum(), was_long.sum()),
        "short_trades": int((~was_long).sum()),
        "short_trades_won_percent": ratio(100 * won[~was_long].sum(), (~was_long).sum()),
        "largest_profit_trade": _money(wins.max(initial=0)),
        "largest_loss_trade": _money(losses.min(initial=0)),
        "average_profit_trade": ratio(wins.sum(), len(wins)),
        "average_loss_trade": ratio(losses.sum(), len(losses)),
    }


def _streaks(results: np.ndarray) -> Figures:
    won = results >= 0
    starts = np.flatnonzero(np.diff(won.astype(np.int8), prepend=-1))
    lengths = np.diff(starts, append=len(results))
    sums = np.add.reduceat(results, starts)
    figures: Figures = {}
    for plural, kind, chosen in (("wins", "profit", won[starts]), ("losses", "loss", ~won[starts])):
        counts, amounts = np.r_[0, lengths[chosen]], np.r_[0, sums[chosen]]
        longest = np.lexsort((np.abs(amounts), counts))[-1]
        largest = np.lexsort((counts, np.abs(amounts)))[-1]
        figures |= {
            f"max_consecutive_{plural}": int(counts[longest]),
            f"max_consecutive_{plural}_money": _money(amounts[longest]),
            f"maximal_consecutive_{kind}": _money(amounts[largest]),
            f"maximal_consecutive_{kind}_count": int(counts[largest]),
            f"average_consecutive_{plural}": int(counts.sum() / max(chosen.sum(), 1) + 0.5),
        }
    return figures | _runs_test(len(results), int(won.sum()), len(starts))


def _runs_test(trades: int, wins: int, streaks: int) -> Figures:
    pairs = 2 * wins * (trades - wins)
    if pairs <= trades:
        return {"z_score": None, "z_score_percent": None}
    z = (trades * (streaks - 0.5) - pairs) / math.sqrt(pairs * (pairs - trades) / (trades - 1))
    confidence = 100 * math.erf(abs(round(z, 2)) / math.sqrt(2))
    return {"z_score": z, "z_score_percent": min(confidence, HIGHEST_Z_CONFIDENCE)}


def _drawdowns(name: str, curve: np.ndarray, paid_in: np.ndarray | float = 0.0) -> Figures:
    peak = np.maximum.accumulate(curve)
    fall = peak - curve
    maximal = fall.argmax()
    # A history that does not show its deposit has no percentages.
    percent = 100 * fall / (peak + paid_in) if np.min(peak + paid_in) > 0 else None
    relative = None if percent is None else percent.argmax()
    return {
        f"{name}_drawdown_absolute": _money(curve[0] - curve.min()),
        f"{name}_drawdown_maximal": _money(fall[maximal]),
        f"{name}_drawdown_maximal_percent": None if percent is None else float(percent[maximal]),
        f"{name}_drawdown_relative": None if percent is None else _money(fall[relative]),
        f"{name}_drawdown_relative_percent": None if percent is None else float(percent[relative]),
    }


def _growth(balance: np.ndarray, paid_in: np.ndarray) -> Figures:
    """Figures of the balance after each trade, the deposit first."""
    trades = len(balance) - 1
    names = "ahpr", "ghpr", "lr_correlation", "lr_standard_error"
    figures: Figures = dict.fromkeys(names)
    before, after = balance[:-1] + paid_in[1:], balance[1:] + paid_in[1:]
    if trades and min(before.min(), after.min()) > 0:
        returns = after / before
        figures["ahpr"] = float(returns.mean())
        figures["ghpr"] = float(np.exp(np.log(returns).mean()))
    if trades > 1 and np.ptp(balance):
        correlation = float(np.corrcoef(np.arange(trades + 1), balance)[0, 1])
        squared_errors = np.var(balance) * len(balance) * (1 - correlation**2)
        figures["lr_correlation"] = correlation
        figures["lr_standard_error"] = math.sqrt(squared_errors / (trades - 1))
    return figures


def _trade_sharpe(results: np.ndarray, balance_before: np.ndarray) -> float | None:
    """An account report's Sharpe ratio. It is not scaled to a year."""
    if len(results) < 2 or balance_before.min() <= 0:
        return None
    returns = results / balance_before
    return ratio(returns.mean(), returns.std())


def _bar_sharpe(equity: np.ndarray, bar_seconds: int) -> float | None:
    """The tester's Sharpe ratio. It skips bars without a change, which flatters rare traders."""
    if equity.min() <= 0:
        return LOWEST_SHARPE
    returns = np.diff(np.log(equity))
    returns = returns[returns != 0]
    if len(returns) < 2 or not returns.std():
        return None
    bars_a_year = TRADING_DAYS * DAY / bar_seconds
    return max(float(returns.mean() / returns.std() * math.sqrt(bars_a_year)), LOWEST_SHARPE)
