"""Reports and Signals histories in the terminal's layouts."""

import openpyxl

HEADINGS = (
    "Time Deal Symbol Type Direction Volume Price Order Commission Swap Profit Balance Comment"
)
SIGNALS_HEADINGS = "Time;Type;Volume;Symbol;Price;Volume;Time;Price;Commission;Swap;Profit"


def report_rows(deals, deposit=1000.0, headings=HEADINGS, words=None):
    """`deals` are (time, type, direction, lots, price, commission, swap, profit)."""
    words = words or {}
    rows = [["A report"], ["Deposit:", deposit], headings.split()]
    balance = 0.0
    everything = [("2024.01.01 00:00:00", "balance", "", "", "", 0, 0, deposit), *deals]
    for number, (time, kind, direction, lots, price, *money) in enumerate(everything, start=1):
        balance += sum(money)
        kind, entry = words.get(kind, kind), words.get(direction, direction)
        amounts = [f"{amount:,.2f}".replace(",", " ") for amount in (*money, balance)]
        symbol, order = ("EURUSD.m", number) if direction else ("", "")
        rows.append([time, number, symbol, kind, entry, lots, price, order, *amounts, ""])
    return [*rows, [""] * 8 + ["0.00"] * 4]


def write_html(path, rows):
    body = "\n".join("<tr>" + "".join(f"<td>{cell}</td>" for cell in row) + "</tr>" for row in rows)
    path.write_text(f"<!DOCTYPE html><html><table>{body}</table></html>", encoding="utf-16")
    return path


def write_xlsx(path, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path)
    return path


def write_signals(path, positions, symbol="EURUSD"):
    """`positions` are (open time, side, lots, open price, close time, close price)."""
    lines = []
    for opened, side, lots, entry, closed, price in positions:
        profit = (price - entry) * (1 if side == "Buy" else -1) * lots * 100_000
        opened, closed = (f"{time:%Y.%m.%d %H:%M:%S}" for time in (opened, closed))
        lines.append(
            f"{opened};{side};{lots};{symbol};{entry};{lots};{closed};{price};;;{profit:.2f}"
        )
    path.write_text("\n".join([SIGNALS_HEADINGS, *reversed(lines)]), encoding="utf-8")
    return path
