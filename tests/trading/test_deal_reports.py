"""Our figures against those that the terminal printed in public reports."""

import re
from itertools import pairwise

import lxml.html
import numpy as np
import pytest

from foretick.market.tables import read_rows
from foretick.trading.deal_history import read_history

TESTER_REPORTS = [
    "tester_AUDUSD_M15_2019-2023.xlsx",
    "tester_EURUSD_multi_D1_2021-2024.xlsx",
    "tester_EURUSD_multi_H4_2019-2023.xlsx",
    "tester_GBPUSD_H1_2022-2023.html",
    "tester_NZDUSD_H3_2020-2023.xlsx",
    "tester_XAUUSD_2025-2026_large.html",
    "tester_XAUUSD_3trades.html",
    "tester_XAUUSD_H4_2025.html",
    "tester_XAUUSD_M15_2026_realticks.xlsx",
    "tester_XAUUSD_M1_2020-2026.xlsx",
    "tester_XAUUSD_M5_2021-2023.xlsx",
]
ACCOUNT_REPORTS = ["account_EURUSD_XAUUSD_2025.xlsx", "account_fx_2025.xlsx"]

# A label's pattern, and our names for the numbers printed after it. Some builds cut labels short.
IN_BOTH = {
    "Total Net Profit": "net_profit",
    "Gross Profit": "gross_profit",
    "Gross Loss": "gross_loss",
    "Profit Factor": "profit_factor",
    "Expected Payoff": "expected_payoff",
    "Balance Drawdown Absolute": "balance_drawdown_absolute",
    "Balance Drawdown Maximal": "balance_drawdown_maximal balance_drawdown_maximal_percent",
    "Balance Drawdown Relative": "balance_drawdown_relative_percent balance_drawdown_relative",
    "Total Trades": "trades",
    "Short Trades.*": "short_trades short_trades_won_percent",
    "Long Trades.*": "long_trades long_trades_won_percent",
    "Profit Trades.*": "profit_trades profit_trades_percent",
    "Loss Trades.*": "loss_trades loss_trades_percent",
    "Largest profit trade": "largest_profit_trade",
    "Largest loss trade": "largest_loss_trade",
    "Average profit trade": "average_profit_trade",
    "Average loss trade": "average_loss_trade",
    "Maximum (consecutive wins.*)?": "max_consecutive_wins max_consecutive_wins_money",
    "Maximum consecutive losses.*": "max_consecutive_losses max_consecutive_losses_money",
    "Maximal (consecutive p.*)?": "maximal_consecutive_profit maximal_consecutive_profit_count",
    "Maximal consecutive loss.*": "maximal_consecutive_loss maximal_consecutive_loss_count",
    "Average (consecutive wins)?": "average_consecutive_wins",
    "Average consecutive losses": "average_consecutive_losses",
}
IN_TESTER_REPORTS = IN_BOTH | {
    "Initial Deposit": "deposit",
    "Total Deals": "deals",
    "Z-Score": "z_score z_score_percent",
    "AHPR": "ahpr",
    "GHPR": "ghpr",
    "LR Standard Error": "lr_standard_error",
}
IN_ACCOUNT_REPORTS = IN_BOTH | {
    "Recovery Factor": "recovery_factor_on_balance",
    "Sharpe Ratio": "sharpe_per_trade",
}


def printed_in(path):
    """A function from a label's pattern to the text beside that label."""
    if path.suffix == ".html":
        page = lxml.html.fromstring(path.read_text(encoding="utf-16"))
        cells = [cell.text_content() for cell in page.iter("td")]
    else:
        cells = [cell for row in read_rows(path) for cell in row if cell]
    pairs = [pair for pair in pairwise(cells) if pair[0].endswith(":")]
    return lambda label: next(text for name, text in pairs if re.fullmatch(f"{label}:", name))


def differences(figures, printed, labels):
    found = {}
    for label, names in labels.items():
        numbers = re.findall(r"-?[\d.]+", printed(label).replace(" ", ""))
        for name, number in zip(names.split(), numbers, strict=False):
            half_a_digit = 0.5 * 10.0 ** -len(number.partition(".")[2])
            if abs((figures[name] or 0) - float(number)) > half_a_digit * 1.001:
                found[name] = figures[name], number
    return found


@pytest.mark.parametrize("name", TESTER_REPORTS)
def test_a_tester_reports_figures_are_recomputed_to_the_last_digit(data, name):
    figures = read_history(data / "deals" / name).statistics
    printed = printed_in(data / "deals" / name)
    assert differences(figures, printed, IN_TESTER_REPORTS) == {}

    for kind in ("Minimal", "Maximal", "Average"):
        parts = [int(part) for part in printed(f"{kind} position holding time").split(":")]
        assert figures[f"{kind.lower()}_holding_seconds"] == np.dot(parts, (3600, 60, 1))

    # The terminal's formula is not quite Pearson's; the two part as 1 / trades squared.
    correlation = printed("LR Correlation")
    slack = 0.5 * 10.0 ** -len(correlation.partition(".")[2]) + 3 / figures["trades"] ** 2
    assert figures["lr_correlation"] == pytest.approx(float(correlation), abs=slack)


@pytest.mark.parametrize("name", ACCOUNT_REPORTS)
def test_an_account_reports_figures_are_recomputed_to_the_last_digit(data, name):
    figures = read_history(data / "deals" / name).statistics
    assert differences(figures, printed_in(data / "deals" / name), IN_ACCOUNT_REPORTS) == {}


def test_the_comparison_notices_a_wrong_last_digit():
    labels = {"Total Net Profit": "net_profit"}
    assert differences({"net_profit": 1234.51}, lambda label: "1 234.50", labels)


@pytest.mark.parametrize(
    ("name", "trades"),
    [
        ("signals_mt4_history_GBPUSD_AUDJPY_2023_tail.csv", 39),
        ("signals_mt5_positions_XAUUSD_2026.csv", 108),
    ],
)
def test_every_trade_of_a_signals_history_is_read(data, name, trades):
    assert read_history(data / "deals" / name).statistics["trades"] == trades
