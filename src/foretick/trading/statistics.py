"""The figures of a MetaTrader 5 report, by MetaTrader's formulas. None means "not defined"."""

import math
from typing import Any

import numpy as np
import pandas as pd

Figures = dict[str, Any]

TRADING_DAYS = 252
LOWEST_SHARPE = -5.0
HIGHEST_Z_CONFIDENCE = 99.74


def deal_statistics(deals: pd.DataFrame, deposit: float) -> Figures:
    """Figures from `deals` (side, entry, profit, commission, swap), oldest first.

    A trade is one closing deal. As in the terminal, commission on an entry counts towards the
    gross loss, but not towards any trade's result.
    """
    money = np.round(deals[["profit", "commission", "swap"]].to_numpy(float).sum(axis=1), 8)
    closing = (deals["entry"] != "in").to_numpy()
    results = money[closing]
    balance = np.r_[deposit, deposit + np.cumsum(money)]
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
        "trades": len(results),
        "deals": len(deals),
        **_wins_and_losses(results, was_long=(deals["side"] == "sell").to_numpy()[closing]),
        **_streaks(results),
        **_drawdowns("balance", balance),
        **_growth(balance[np.r_[True, closing]]),
    }


def equity_statistics(equity: np.ndarray, deposit: float, bar_seconds: int) -> Figures:
    """Figures from the equity at each bar's close."""
    curve = np.r_[deposit, equity]
    figures = _drawdowns("equity", curve)
    figures["recovery_factor"] = ratio(curve[-1] - deposit, figures["equity_drawdown_maximal"])
    figures["sharpe_mt5"] = _bar_sharpe(curve, bar_seconds)
    return figures


def holding_times(trades: pd.DataFrame) -> Figures:
    """The shortest, longest and mean time from `open_time` to `close_time`, in whole seconds."""
    seconds = (trades["close_time"] - trades["open_time"]).dt.total_seconds().dropna()
    return {
        f"{name}_holding_seconds": int(seconds.agg(how)) if len(seconds) else None
        for name, how in (("minimal", "min"), ("maximal", "max"), ("average", "mean"))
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


def _drawdowns(name: str, curve: np.ndarray) -> Figures:
    peak = np.maximum.accumulate(curve)
    fall = peak - curve
    percent = np.divide(100 * fall, peak, out=np.zeros_like(fall), where=peak > 0)
    maximal, relative = fall.argmax(), percent.argmax()
    return {
        f"{name}_drawdown_absolute": _money(curve[0] - curve.min()),
        f"{name}_drawdown_maximal": _money(fall[maximal]),
        f"{name}_drawdown_maximal_percent": float(percent[maximal]),
        f"{name}_drawdown_relative": _money(fall[relative]),
        f"{name}_drawdown_relative_percent": float(percent[relative]),
    }


def _growth(balance: np.ndarray) -> Figures:
    """Figures of the balance after each trade, the deposit first."""
    trades = len(balance) - 1
    figures: Figures = dict.fromkeys(("ahpr", "ghpr", "lr_correlation", "lr_standard_error"))
    if trades and balance.min() > 0:
        figures["ahpr"] = float(np.mean(balance[1:] / balance[:-1]))
        figures["ghpr"] = float((balance[-1] / balance[0]) ** (1 / trades))
    if trades > 1 and np.ptp(balance):
        correlation = float(np.corrcoef(np.arange(trades + 1), balance)[0, 1])
        squared_errors = np.var(balance) * len(balance) * (1 - correlation**2)
        figures["lr_correlation"] = correlation
        figures["lr_standard_error"] = math.sqrt(squared_errors / (trades - 1))
    return figures


def _bar_sharpe(equity: np.ndarray, bar_seconds: int) -> float | None:
    """The tester's Sharpe ratio. It skips bars without a change, which flatters rare traders."""
    if equity.min() <= 0:
        return LOWEST_SHARPE
    returns = np.diff(np.log(equity))
    returns = returns[returns != 0]
    if len(returns) < 2 or not returns.std():
        return None
    bars_a_year = TRADING_DAYS * 86_400 / bar_seconds
    return max(float(returns.mean() / returns.std() * math.sqrt(bars_a_year)), LOWEST_SHARPE)
