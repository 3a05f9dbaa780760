import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from foretick.errors import DataError
from foretick.trading.deal_history import read_history
from tests.trading.histories import SIGNALS_HEADINGS, report_rows, write_html, write_xlsx

DEALS = [
    ("2024.01.02 10:00:00", "buy", "in", 0.1, 1.1, -1, 0, 0),
    ("2024.01.02 12:00:00", "sell", "out", 0.1, 1.105, 0, 0, 50),
    ("2024.01.03 10:00:00", "sell", "in", 0.1, 1.106, -1, 0, 0),
    ("2024.01.03 11:00:00", "sell", "in", 0.1, 1.109, -1, 0, 0),
    ("2024.01.03 11:30:00", "buy", "out", 0.1, 1.108, 0, 0, 10),
    ("2024.01.08 10:00:00", "buy", "out", 0.1, 1.11, 0, -2, -40),
]
RUSSIAN = (
    "Время Сделка Символ Тип Направление Объем Цена Ордер Комиссия Своп Прибыль Баланс Заметка"
)
SIGNALS = f"""{SIGNALS_HEADINGS}
2024.01.15 10:00:00;Sell;0.1;EURUSD;1.1;0.1;2024.01.15 12:00:00;1.102;-0.5;;-20.00
2024.01.14 09:00:00;Balance;;;;;;;;;1 000.00
2024.01.13 11:00:00;Buy Limit;0.1;EURUSD;1.05;0.1;2024.01.13 12:00:00;1.1;;;
2024.01.13 10:00:00;Buy;0.1;EURUSD;1.1;0.1;2024.01.13 12:00:00;1.105;-0.5;0.25;50.00
2024.01.01 09:00:00;Credit;;;;;;;;;300.00
2024.01.01 09:00:00;Balance;;;;;;;;;1 000.00
"""


@pytest.fixture
def figures_of(tmp_path):
    def read(content):
        if isinstance(content, str):
            (tmp_path / "history.csv").write_text(content, encoding="utf-8")
            return read_history(tmp_path / "history.csv").statistics
        return read_history(write_html(tmp_path / "report.html", content)).statistics

    return read


def test_a_report_gives_the_figures_worked_out_by_hand(figures_of):
    figures = figures_of(report_rows(DEALS))
    expected = {
        "deposit": 1000,
        "trades": 3,
        "deals": 6,
        "net_profit": 15,
        "gross_profit": 60,
        "gross_loss": -45,
        "average_loss_trade": -42,
        "long_trades": 1,
        "short_trades_won_percent": 50,
        "balance_drawdown_absolute": 1,
        "balance_drawdown_maximal": 42,
        "max_consecutive_wins": 2,
    }
    assert {name: figures[name] for name in expected} == expected


def test_an_exit_is_paired_with_the_entry_that_explains_its_profit(figures_of):
    figures = figures_of(report_rows(DEALS))
    assert figures["minimal_holding_seconds"] == 30 * 60
    assert figures["maximal_holding_seconds"] == 3 * 86_400  # Five days, less the weekend.


def test_a_reversal_closes_one_position_and_opens_the_other(tmp_path):
    deals = [
        ("2024.01.02 10:00:00", "buy", "in", 0.1, 1.1, 0, 0, 0),
        ("2024.01.02 11:00:00", "sell", "in/out", 0.3, 1.101, 0, 0, 10),
        ("2024.01.02 12:00:00", "buy", "out", 0.05, 1.1, 0, 0, 5),
        ("2024.01.02 13:00:00", "buy", "out", 0.15, 1.102, 0, 0, -15),
    ]
    positions = read_history(write_html(tmp_path / "report.html", report_rows(deals))).positions
    assert positions["side"].tolist() == ["buy", "sell", "sell"]
    assert positions["lots"].tolist() == [0.1, 0.05, 0.15]


@pytest.mark.parametrize(
    "words",
    [
        {},
        {"buy": "покупка", "sell": "продажа", "in": "вход", "out": "выход", "balance": "баланс"},
        {"buy": "z", "sell": "a", "in": "y", "out": "b"},
    ],
)
@pytest.mark.parametrize("deals", [DEALS, DEALS[2:]])
def test_the_terminals_language_changes_nothing(figures_of, deals, words):
    translated = report_rows(deals, headings=RUSSIAN, words=words)
    assert figures_of(translated) == figures_of(report_rows(deals))


def test_a_workbook_reads_like_a_page(tmp_path, figures_of):
    workbook = write_xlsx(tmp_path / "report.xlsx", report_rows(DEALS))
    assert read_history(workbook).statistics == figures_of(report_rows(DEALS))


def test_a_later_deposit_is_neither_profit_nor_the_end_of_a_drawdown(figures_of):
    deposit = ("2024.01.04 00:00:00", "balance", "", "", "", 0, 0, 943)
    figures = figures_of(report_rows([*DEALS[:5], deposit, DEALS[5]]))
    assert (figures["net_profit"], figures["transfers"]) == (15, 943)
    assert figures["balance_drawdown_maximal_percent"] == pytest.approx(100 * 42 / 2000)


def test_a_signals_history_counts_neither_credit_nor_cancelled_orders(figures_of):
    figures = figures_of(SIGNALS)
    assert (figures["deposit"], figures["transfers"]) == (1000, 1000)
    assert (figures["trades"], figures["net_profit"]) == (2, 29.25)


@pytest.mark.parametrize(
    "touch",
    [
        lambda text: text.replace(";", "\t"),
        lambda text: "My signal\n\n" + text.upper().replace("\n", "\r\n\r\n"),
        lambda text: "".join(f"{line};note\n" for line in text.splitlines()),
        lambda text: text + "Total;;;;;;;;-1;0.25;30\n",
        lambda text: text.replace(SIGNALS_HEADINGS, "a;b;c;d;e;f;g;h;i;j;k"),
    ],
)
def test_a_signals_history_survives_a_spreadsheet(figures_of, touch):
    assert figures_of(touch(SIGNALS)) == figures_of(SIGNALS)


def test_a_history_without_a_deposit_has_no_percentages(figures_of):
    figures = figures_of("\n".join(SIGNALS.splitlines()[:2]))
    assert figures["net_profit"] == -20.5
    assert figures["balance_drawdown_relative_percent"] is figures["ahpr"] is None


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("-20.00", "lots", "row 2: the profit is 'lots'"),
        ("2024.01.15 10", "2024.02.31 10", "row 2: the time is"),
        ("2024.01.15 12", "2024.01.14 12", "row 2: .* closes before it opens"),
        ("Sell", "Sel", "row 2: .* neither a buy nor a sell"),
        (SIGNALS, "time,open\n2024-01-01,1\n", "holds no deals"),
    ],
)
def test_a_damaged_history_is_refused_with_its_row(figures_of, old, new, message):
    with pytest.raises(DataError, match=message):
        figures_of(SIGNALS.replace(old, new))


def test_a_report_with_a_deal_cut_out_is_refused(figures_of):
    rows = report_rows(DEALS)
    del rows[5]
    with pytest.raises(DataError, match="row 6: the balance does not follow"):
        figures_of(rows)


CELLS = st.sampled_from(["", "0", "-1", "1e999", "buy", "in", "out", "x", "2024.01.02 10:00:00"])
EDITS = st.lists(st.tuples(st.integers(0, 9), st.integers(0, 12), CELLS), max_size=5)


@given(edits=EDITS, is_report=st.booleans())
def test_any_edit_gives_figures_or_a_message(tmp_path_factory, edits, is_report):
    rows = report_rows(DEALS) if is_report else [row.split(";") for row in SIGNALS.splitlines()]
    for row, column, cell in edits:
        cells = rows[row % len(rows)]
        cells[column % len(cells)] = cell
    path = write_html(tmp_path_factory.getbasetemp() / "edited.html", rows)
    try:
        assert json.dumps(read_history(path).statistics, allow_nan=False)
    except DataError as error:
        assert "edited.html" in str(error)


def test_stats_prints_labels_or_json(cli, tmp_path):
    report = write_html(tmp_path / "report.html", report_rows(DEALS))
    assert json.loads(cli("stats", report, "--json").stdout)["profit_factor"] == 60 / 45
    assert "42.00 (3.97%)" in cli("stats", report).stdout
    assert cli("stats", tmp_path / "missing.html").exit_code == 2
