import pytest

from foretick.deploy.journal_records import Dealt
from foretick.deploy.runner_sender import Sender
from tests.deploy.schedules import faulty_schedule


def check_schedules(seeds, folder):
    deals = 0
    for seed in seeds:
        desk = faulty_schedule(seed, folder / str(seed))
        terminal = desk.terminal
        assert terminal.breaches == [], seed
        # Doing nothing would be safe too, so it must also have recovered and missed no deal.
        assert terminal.net() == 0.2 and all(each.sl for each in terminal.positions), seed
        journalled = sorted(each.ticket for each in desk.lines(Dealt))
        assert journalled == [each.ticket for each in terminal.deals], seed
        deals += len(terminal.deals)
    assert deals > 4 * len(seeds)


def test_no_schedule_of_faults_doubles_an_order_or_breaks_the_limit(tmp_path):
    check_schedules(range(30), tmp_path)


@pytest.mark.slow
def test_nor_does_any_of_a_thousand(tmp_path):
    check_schedules(range(1000), tmp_path)


def test_the_schedules_catch_a_runner_that_believes_the_positions_at_once(tmp_path, monkeypatch):
    monkeypatch.setattr(Sender, "is_settled", lambda self, now: True)
    assert any(faulty_schedule(seed, tmp_path / str(seed)).terminal.breaches for seed in range(30))
