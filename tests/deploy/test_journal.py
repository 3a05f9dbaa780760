import subprocess
import sys
from pathlib import Path

import pytest

from foretick.deploy.journal import JOURNAL_FILE, open_journal, read_journal
from foretick.deploy.journal_records import Reset
from foretick.deploy.journal_report import report_journal
from foretick.errors import DataError, StorageError
from tests.deploy.schedules import MAGIC, Desk, on_both_accounts
from tests.deploy.simulated import Simulated

SAMPLE = Path(__file__).with_name("journal_version_1.jsonl")


def test_a_journal_of_version_1_is_read_and_continued(tmp_path):
    (tmp_path / JOURNAL_FILE).write_bytes(SAMPLE.read_bytes())
    assert len({type(each) for each in read_journal(tmp_path)}) == 10
    with open_journal(tmp_path) as journal:
        assert journal.memory.decided.lots == 0 and journal.memory.in_flight is None
    assert report_journal(tmp_path).trades["lots"].tolist() == [0.1]


def test_a_kill_at_any_byte_loses_only_the_unfinished_line(tmp_path):
    content, whole = SAMPLE.read_bytes(), read_journal(SAMPLE)
    for end in range(content.index(b"\n") + 1, len(content), 97):
        (tmp_path / JOURNAL_FILE).write_bytes(content[:end])
        with open_journal(tmp_path, is_durable=False) as journal:
            journal.write(Reset())
        assert read_journal(tmp_path) == [*whole[: content[:end].count(b"\n") - 1], Reset()]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b'"version": 1', b'"version": 2', "Install a newer foretick"),
        (b'{"format"', b"time,lots", "is not a foretick live journal"),
        (b'"kind":"closed"', b'"kind":"clo', "damaged at line 3"),
    ],
)
def test_a_newer_or_damaged_journal_is_refused_and_kept(tmp_path, old, new, cause):
    content = SAMPLE.read_bytes().replace(old, new)
    (tmp_path / JOURNAL_FILE).write_bytes(content)
    with pytest.raises(StorageError, match=cause), open_journal(tmp_path):
        pass
    assert (tmp_path / JOURNAL_FILE).read_bytes() == content


def test_a_folder_has_one_runner(tmp_path):
    second = "import sys, foretick.storage as s\nwith s.locked(sys.argv[1]): pass"
    with open_journal(tmp_path):
        ran = subprocess.run([sys.executable, "-c", second, tmp_path], capture_output=True)
    assert b"Another foretick process" in ran.stderr


@on_both_accounts
def test_nothing_is_sent_that_cannot_be_written_down(tmp_path, hedging, monkeypatch):
    def sync(descriptor):
        if any(b'"sent"' in file.read_bytes() for file in tmp_path.glob(JOURNAL_FILE)):
            raise OSError(28, "No space left on device")

    desk = Desk(Simulated(hedging), tmp_path, [0.1])
    monkeypatch.setattr("tests.deploy.schedules.open_journal", lambda at, **_: open_journal(at))
    monkeypatch.setattr("os.fsync", sync)
    with pytest.raises(StorageError, match="No space left"):
        desk.run(1)
    assert desk.terminal.requests == []


@on_both_accounts
def test_the_report_holds_the_accounts_own_money(tmp_path, hedging, cli):
    terminal = Simulated(hedging)
    terminal.slippage = 2
    Desk(terminal, tmp_path / "live", [0.1, 0.3, 0.15, -0.2, 0.0]).run(2).run(7)
    result = report_journal(tmp_path / "live")
    assert result.summary["net_profit"] == pytest.approx(terminal.account.balance - 10_000)
    assert result.equity["equity"].iloc[-1] == terminal.account.balance
    assert result.trades["commission"].sum() == pytest.approx(-3.0)
    assert result.summary["execution"]["mean_slippage_points"] == 2
    assert cli("journal", tmp_path / "live", "--out", tmp_path / "report").exit_code == 0
    assert "Mean slippage" in (tmp_path / "report" / "report.html").read_text("utf-8")


@on_both_accounts
def test_an_open_loss_is_counted_and_a_position_taken_over_is_not(tmp_path, hedging):
    terminal = Simulated(hedging)
    terminal.execute({"action": 1, "type": 1, "volume": 1.0, "sl": 0, "tp": 0, "magic": MAGIC})
    desk = Desk(terminal, tmp_path, [0.1]).run(1)
    with pytest.raises(DataError, match="needs 2 bars"):
        report_journal(tmp_path)
    terminal.move(-300)
    desk.run(4)
    (trade,) = report_journal(tmp_path).trades.itertuples()
    assert (trade.side, trade.reason) == ("buy", "end_of_test") and trade.profit < -20
