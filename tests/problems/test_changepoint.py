import numpy as np
import pandas as pd
import pytest
from pytest import approx

import exactbayes
from exactbayes.sampling.marginalised_nuts import select_discrete_states

COUNTS = [9, 11, 10, 12, 1, 2]


def get_most_likely_period(periods, counts=COUNTS):
    frame = pd.DataFrame({"period": periods, "count": counts})
    return exactbayes.changepoint(frame, exact_only=True).to_dict()["most_likely"]["period"]


def test_changepoint_reproduces_the_coal_mining_example():
    result = exactbayes.changepoint(seed=1)
    change = result.exact.marginal("change")
    assert (change.mode, change.density(1892)) == approx((1892, 0.245020), abs=1e-6)
    means = [marginal.mean for marginal in result.exact.marginals.values()]
    assert means == approx([1891.071010, 3.064235, 0.922368], abs=1e-6)
    assert result.problem.series.events.sum() == 191
    assert result.verdict == "agree"


@pytest.mark.parametrize(
    "periods",
    [
        ["2001", "2002", "2005", "2006", "2010", "2011"],
        [f"2020-{month:02}-01" for month in range(1, 7)],
        [f"{day}.01.2020" for day in range(9, 15)],
        [f"{month} 2020" for month in ("Jan", "Feb", "Mar", "Apr", "May", "Jun")],
    ],
)
def test_periods_are_put_in_order(periods):
    shuffled = [3, 0, 5, 1, 4, 2]
    assert (
        get_most_likely_period(np.array(periods)[shuffled], np.array(COUNTS)[shuffled])
        == periods[4]
    )


def test_dates_that_can_be_read_two_ways_are_refused():
    with pytest.raises(exactbayes.InputError, match="day could come first"):
        get_most_likely_period(
            ["01/05/2020", "02/01/2020", "01/02/2020", "03/04/2020", "04/03/2020", "02/02/2020"]
        )


def test_dates_in_several_spellings_keep_their_order():
    days = ["2020-01-05", "06/01/2020", "2020-01-07", "8.1.20", "09/01/2020", "2020-01-10"]
    assert (
        get_most_likely_period(days)
        == get_most_likely_period(days[::-1], COUNTS[::-1])
        == "09/01/2020"
    )


def test_a_mistyped_date_does_not_hide_that_the_newest_comes_first():
    months = ["2020-06-01", "2020-05-01", "2020-44-01", "2020-03-01", "2020-02-01", "2020-01-01"]
    with pytest.raises(exactbayes.InputError, match="'2020-44-01' is not a date"):
        get_most_likely_period(months)


def test_fiscal_years_keep_the_files_order_though_some_look_like_months():
    assert (
        get_most_likely_period([f"20{year:02}/{year + 1:02}" for year in range(8, 14)]) == "2012/13"
    )


@pytest.mark.parametrize("middle", [[12, 6], [400, 200]])
def test_two_modes_agree_however_far_apart(middle):
    columns = {"year": [1, 2, 5, 6, 9, 10], "count": [2, 4, *middle, 2, 4]}
    result = exactbayes.changepoint(columns, [1, 2, 2, 1, 1, 2], seed=1)
    first, second, gap = result.exact.marginal("change").density([5, 9, 7])
    assert (first, gap) == approx((second, 0))
    assert result.verdict == "agree"


def test_no_change_is_not_announced_as_one():
    assert exactbayes.changepoint([50] * 40, exact_only=True).story.answer.startswith(
        "The data support no change"
    )


def test_a_long_series_is_summed_only_where_the_change_can_lie():
    counts = np.random.default_rng(0).poisson(np.repeat([2, 4], 2_000))
    result = exactbayes.changepoint(counts, seed=1)
    kept = select_discrete_states(result.problem.target)[0]
    assert len(kept) < 400
    assert result.exact.marginal("change").density(kept).sum() == approx(1, abs=1e-10)
    assert result.verdict == "agree"


def test_the_pointwise_model_puts_no_change_in_a_gap():
    columns = {"year": [1, 2, 5, 6], "count": [2, 4, 9, 8]}
    model = exactbayes.changepoint(columns, exact_only=True).problem.model(pointwise=True)
    logp = model.compile_logp(mode="FAST_COMPILE")
    finite = [np.isfinite(logp(model.initial_point() | {"change": t})) for t in range(2, 7)]
    assert finite == [True, False, False, True, True]
