"""MetaTrader's figures under the terminal's own labels, for a page or a console."""

from collections.abc import Mapping
from typing import Any

from foretick.report.content import NOT_DEFINED

# Each label's figures, and the form of each. A second figure goes in brackets.
_MONEY, _COUNT, _PERCENT = "{:,.2f}", "{:,}", "{:.2f}%"
_LINES: dict[str, dict[str, str]] = {
    "Initial deposit": {"deposit": _MONEY},
    "Total net profit": {"net_profit": _MONEY},
    "Gross profit": {"gross_profit": _MONEY},
    "Gross loss": {"gross_loss": _MONEY},
    "Profit factor": {"profit_factor": _MONEY},
    "Expected payoff": {"expected_payoff": _MONEY},
    "Recovery factor": {"recovery_factor": _MONEY},
    "Recovery factor, on the balance": {"recovery_factor_on_balance": _MONEY},
    "Sharpe ratio, conventional (daily)": {"sharpe": _MONEY},
    "Sharpe ratio, MT5 tester style (per bar)": {"sharpe_mt5": _MONEY},
    "Sharpe ratio, MT5 account style (per trade)": {"sharpe_per_trade": _MONEY},
    "AHPR": {"ahpr": "{:.4f}"},
    "GHPR": {"ghpr": "{:.4f}"},
    "LR correlation": {"lr_correlation": _MONEY},
    "LR standard error": {"lr_standard_error": _MONEY},
    "Z-score": {"z_score": _MONEY, "z_score_percent": _PERCENT},
}
for _curve in ("balance", "equity"):
    _label, _key = f"{_curve.capitalize()} drawdown", f"{_curve}_drawdown"
    _LINES |= {
        f"{_label} absolute": {f"{_key}_absolute": _MONEY},
        f"{_label} maximal": {f"{_key}_maximal": _MONEY, f"{_key}_maximal_percent": _PERCENT},
        f"{_label} relative": {f"{_key}_relative_percent": _PERCENT, f"{_key}_relative": _MONEY},
    }
_LINES |= {
    "Total trades": {"trades": _COUNT},
    "Total deals": {"deals": _COUNT},
    "Short trades (won %)": {"short_trades": _COUNT, "short_trades_won_percent": _PERCENT},
    "Long trades (won %)": {"long_trades": _COUNT, "long_trades_won_percent": _PERCENT},
}
for _kind, _plural in (("profit", "wins"), ("loss", "losses")):
    _trades, _longest = f"{_kind}_trades", f"max_consecutive_{_plural}"
    _largest = f"maximal_consecutive_{_kind}"
    _LINES |= {
        f"{_kind.capitalize()} trades (% of total)": {
            _trades: _COUNT,
            f"{_trades}_percent": _PERCENT,
        },
        f"Largest {_kind} trade": {f"largest_{_kind}_trade": _MONEY},
        f"Average {_kind} trade": {f"average_{_kind}_trade": _MONEY},
        f"Maximum consecutive {_plural} (money)": {_longest: _COUNT, f"{_longest}_money": _MONEY},
        f"Maximal consecutive {_kind} (count)": {_largest: _MONEY, f"{_largest}_count": _COUNT},
        f"Average consecutive {_plural}": {f"average_consecutive_{_plural}": _COUNT},
    }


def labelled(figures: Mapping[str, Any]) -> dict[str, str]:
    """The lines for which `figures` has values."""
    lines = {}
    for label, forms in _LINES.items():
        if forms.keys() <= figures.keys():
            parts = [
                form.format(figures[key]) for key, form in forms.items() if figures[key] is not None
            ]
            lines[label] = (
                "{} ({})".format(*parts) if len(parts) > 1 else "".join(parts) or NOT_DEFINED
            )
    if figures.get("transfers"):
        lines["Later deposits and withdrawals"] = _MONEY.format(figures["transfers"])
    for name in ("minimal", "maximal", "average"):
        if (seconds := figures.get(f"{name}_holding_seconds")) is not None:
            hours, minutes = divmod(seconds // 60, 60)
            lines[f"{name.capitalize()} holding time, less weekends"] = (
                f"{hours}:{minutes:02}:{seconds % 60:02}"
            )
    return lines
