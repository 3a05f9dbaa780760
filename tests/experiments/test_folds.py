from itertools import pairwise

import pandas as pd
import pytest

from foretick.errors import DataError, SettingsError
from foretick.experiments.folds import plan_folds
from tests.helpers import quick_bars


def periods_of(bars, folds=None, rolling=False, **flags):
    return [plan.manifest.periods for plan in plan_folds(bars, folds, rolling, flags)]


@pytest.mark.parametrize("step", ["1min", "1h", "1D"])
@pytest.mark.parametrize(("count", "folds"), [(1000, 1), (1700, 2), (44_000, 5)])
def test_default_folds_follow_each_other_to_the_last_bar(step, count, folds):
    bars = quick_bars(count)
    bars.index = pd.date_range("1900-01-01", periods=count, freq=step, name="time")
    periods = periods_of(bars)

    assert len(periods) == folds
    assert periods[-1].test.stop == count
    assert all(early.test.stop == late.test.start for early, late in pairwise(periods))
    assert all(each.known.stop < each.test.start for each in periods)
    assert len({each.train.start for each in periods}) == 1


def test_rolling_folds_learn_from_equally_many_bars():
    periods = periods_of(quick_bars(3000), 3, rolling=True)
    assert len({len(each.known) for each in periods}) == 1
    assert periods[0].train.start < periods[1].train.start < periods[2].train.start


def test_folds_of_about_a_year_are_calendar_years():
    bars = quick_bars(1826)
    bars.index = pd.date_range("2015-01-01", periods=1826, name="time")
    periods = periods_of(bars, 2, test_from="2017-01-20", test_to="2018-12-20")
    assert str(bars.index[periods[1].test.start].date()) == "2018-01-01"
    assert str(bars.index[periods[1].test.stop].date()) == "2018-12-20"


@pytest.mark.parametrize("folds", [0, 2000])
def test_an_impossible_number_of_folds_is_refused(folds):
    with pytest.raises(SettingsError, match="allow 1 to"):
        periods_of(quick_bars(), folds)


def test_a_fold_that_cannot_be_trained_is_named():
    bars = quick_bars(4000)
    bars.iloc[1000:3000, :4] = bars["close"].iloc[999]
    with pytest.raises(DataError, match=r"fold 2, .* constant"):
        periods_of(bars, 3, rolling=True, test_from=bars.index[1000])
