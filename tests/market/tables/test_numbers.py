import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foretick.errors import DataError
from foretick.market.tables import parse_numbers, read_time_table


@pytest.mark.parametrize(
    "cell",
    ["-1234.5", "-1234,5", "-1,234.50", "-1.234,50", "-1 234.5", "-1'234.5", "(1,234.5)",
     "\u22121234.5", "-$1,234.50", "-1234,50 €", "-1.2345K", "-1,2345E+03", " -1234.5 "],
)  # fmt: skip
def test_every_spelling_gives_the_same_number(cell):
    assert parse_numbers([cell])[0] == -1234.5


@pytest.mark.parametrize("cell", ["", "n/a", "1.2.3", "12,34", "about 5", "2024-01-01"])
def test_other_text_is_no_number(cell):
    assert np.isnan(parse_numbers(["1.5", "2.5", cell])[2])


def test_other_columns_show_what_a_lone_mark_means(save):
    table = read_time_table(save("time\tprice\tsold\n2024-01-01\t1,5\t1.234\n"))
    assert table.iloc[0].tolist() == [1.5, 1234]
    table = read_time_table(save("time\tprice\tsold\n2024-01-01\t1.5\t1,234\n"))
    assert table.iloc[0].tolist() == [1.5, 1234]


def test_semicolons_show_that_commas_are_decimal(save):
    assert read_time_table(save("time;price\n2024-01-01;157,484\n")).iloc[0, 0] == 157.484


def test_a_comma_that_nothing_explains_needs_the_flag(save):
    path = save("time\tprice\n2024-01-01\t157,484\n2024-01-02\t157,751\n")
    with pytest.raises(DataError, match=r"157,484.*--decimal"):
        read_time_table(path)
    assert read_time_table(path, decimal="comma").iloc[0, 0] == 157.484
    assert read_time_table(path, decimal="point").iloc[0, 0] == 157484


@given(
    cents=st.lists(st.integers(-(10**12), 10**12), min_size=1),
    marks=st.sampled_from([",.", ".,", " ,", "'."]),
)
def test_any_amount_survives_being_grouped(cents, marks):
    cells = [f"{each / 100:,.2f}".translate(str.maketrans(",.", marks)) for each in cents]
    assert parse_numbers(cells).tolist() == [each / 100 for each in cents]
