"""Logs of events, gaps, and periods however they are spelled."""

from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import exactbayes
from exactbayes import InputError
from exactbayes.inputs.count_table import read_counts
from exactbayes.problems.changepoint.problem import COAL

MONTHS = pd.period_range("2021-01", periods=24, freq="M")
FALL = [30] * 15 + [8] * 9
YEARS = np.arange(1851, 1963)


def find_change(columns, **options):
    result = exactbayes.changepoint(pd.DataFrame(columns), exact_only=True, **options)
    before, after = (result.exact.marginal(f"rate_{side}").mean for side in ("before", "after"))
    return result.to_dict()["most_likely"]["period"], before, after


@pytest.mark.parametrize(
    "spelling",
    ["%m.%Y", "%Y.%-m", "%b-%y", "%B %Y", "%Y-%m", "%Y%m", "%m/%Y", "01/%m/%Y", "%YM%m", "%Y%m01"],
)
@pytest.mark.parametrize("direction", [1, -1])
def test_reader_orders_months_in_any_spelling_and_direction(spelling, direction):
    names = [month.start_time.strftime(spelling) for month in MONTHS]
    period, before, after = find_change({"month": names[::direction], "crashes": FALL[::direction]})
    assert (period, before, after) == (names[15], approx(30, abs=0.1), approx(8, abs=0.1))


@pytest.mark.parametrize(
    "names",
    [
        [f"{year}/{(year + 1) % 100:02}" for year in range(1990, 2014)],
        [*range(38, 53), *range(1, 10)],
        [f"Q{quarter} {year}" for year in range(2015, 2021) for quarter in (1, 2, 3, 4)],
        [f"2021-W{week:02}" for week in range(1, 25)],
        [f"week {week}" for week in range(1, 25)],
    ],
    ids=["fiscal", "over a new year", "quarters", "ISO weeks", "numbered"],
)
@pytest.mark.parametrize("direction", [1, -1])
def test_reader_orders_weeks_quarters_and_other_periods(names, direction):
    period, before, after = find_change({"period": names[::direction], "falls": FALL[::direction]})
    assert (period, before > after) == (str(names[15]), True)


def test_reader_joins_a_year_and_a_month_column():
    assert (
        find_change({"year": MONTHS.year, "month": MONTHS.month, "crashes": FALL})[0] == "2022-04"
    )


@pytest.mark.parametrize(
    "names", [["Winter 23", "Autumn 22", "Summer 22"], ["late", "mid", "early"]]
)
def test_labels_that_may_run_backwards_are_refused(names):
    with pytest.raises(InputError, match=r"order of periods .* cannot be known"):
        find_change({"period": names, "count": [9, 9, 20]})


def test_a_log_is_refused_until_it_is_tallied():
    dates = np.repeat(YEARS, COAL.events.astype(int)) + 0.4
    log = {"id": np.arange(1, 192), "date": dates}
    for solve in exactbayes.accidents, exactbayes.changepoint:
        with pytest.raises(InputError, match="per="):
            solve(log)
    assert find_change(log, per="year") == ("1892", approx(3.1, abs=0.01), approx(0.93, abs=0.01))


def test_unnamed_row_numbers_are_no_counts():
    with pytest.raises(InputError, match="per="):
        exactbayes.accidents({"x": [1, 2, 3, 4, 5], "road": list("ABABA")})


def test_reader_aggregates_a_log_of_ones():
    log = {"date": np.repeat(MONTHS.start_time, [1] * 12 + [6] * 12), "crashes": 1}
    with pytest.raises(InputError, match="per="):
        find_change(log)
    assert find_change(log, per="month") == ("2022-01", approx(1, abs=0.1), approx(6, abs=0.1))


@given(
    st.lists(
        st.dates(datetime(2019, 1, 1).date(), datetime(2022, 12, 31).date()), min_size=1, max_size=3
    ),
    st.sampled_from(["year", "quarter", "month", "week", "day"]),
)
def test_tallying_keeps_every_event_and_every_period(dates, per):
    counts = read_counts({"date": dates * 2}, per=per)
    periods = pd.period_range(min(dates), max(dates), freq=per[0].upper())
    assert (counts.total_events, counts.total_exposure) == (2 * len(dates), len(periods))


def test_half_a_year_of_monthly_counts_is_half_an_exposure():
    counts = read_counts({"month": MONTHS[:18].astype(str), "count": [10] * 18}, per="year")
    assert counts.exposures == approx([1, 0.5], abs=0.01)


def test_reader_asks_about_gaps_in_a_table_without_zeros():
    tally = pd.DataFrame({"year": YEARS, "count": COAL.events}).query("count > 0")
    with pytest.raises(InputError, match=r"33 periods .* gaps='zero' .* gaps='skip'"):
        exactbayes.accidents(tally)
    rates = [
        exactbayes.accidents(tally, gaps=g, exact_only=True).problem.posterior.mean
        for g in ("zero", "skip")
    ]
    assert rates == approx([191 / 112, 191 / 79], abs=0.01)
    assert find_change(tally, gaps="zero")[0] == "1892"


def test_other_gaps_get_a_note():
    assert (
        "1 period with no row" in read_counts({"year": [1, 2, 4], "count": [40, 50, 45]}).notes[0]
    )


def test_sites_do_not_ignore_a_population(refusal, record, tmp_path):
    (tmp_path / "a.csv").write_text(
        "site,deaths,population\nCity,200,2e6\nTown,40,1e5\nFarm,12,1e4\n"
    )
    assert "--exposure population" in refusal("sites", "a.csv")
    first = [
        record("sites", "a.csv", "--exposure", x, "--exact-only")["sites"][0]["site"]
        for x in ("population", 1)
    ]
    assert first == ["Farm", "City"]


def test_an_exact_name_wins():
    table = {"ID": ["a", "a"], "id": ["x", "y"], "count": [1, 9]}
    assert list(exactbayes.sites(table, site="id", exact_only=True).table["site"]) == ["y", "x"]


@pytest.fixture
def write_workbook(tmp_path):
    def write(rows, hidden=None):
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        if hidden:
            book.create_sheet("old", 0).append(hidden)
            book["old"].sheet_state, book.active = "hidden", 1
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return write


def test_typed_cells_are_not_guessed_again(write_workbook):
    rows = [["count", "exposure", "other"], [1, 1.125, "0,5"], [2, 2.375, "0,5"], [3, 1, "1"]]
    assert read_counts(write_workbook(rows, hidden=[7])).total_exposure == 4.5


def test_a_spreadsheets_error_is_refused_with_its_row(write_workbook, tmp_path):
    (tmp_path / "a.csv").write_text("count\n4\n#DIV/0!\n3\n")
    for path in tmp_path / "a.csv", write_workbook([["count"], [4], ["#DIV/0!"], [3]]):
        with pytest.raises(InputError, match=r"row 3.*#DIV/0!"):
            read_counts(path)


def test_a_refusal_lists_the_real_headers_under_titles(write_workbook):
    rows = [
        ["Road safety", 2020],
        ["Table", 3],
        [],
        ["place", "slight", "serious", "fatal", "damage"],
    ]
    with pytest.raises(InputError, match="'slight', 'serious'"):
        read_counts(write_workbook([*rows, *(["A", 5 * k, 1, 0, 7] for k in range(3))]))


def test_reader_takes_decimal_years_and_serial_dates():
    years = {"year": ["2015.0", "2016.0", "2017.0", "2018.0"], "count": [20, 22, 3, 2]}
    assert exactbayes.changepoint(years, exact_only=True).exact.marginal("change").mode == 2017
    log = {"date": [45292, 45300, 45352, 45360]}  # 1 January 2024 to 9 March
    story = exactbayes.accidents(log, per="month", exact_only=True).story
    assert story.facts["Totals"] == "4 events in an exposure of 3"
