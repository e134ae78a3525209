"""Files and lists as people really write them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import exactbayes
from exactbayes.inputs import reader
from exactbayes.inputs.count_table import read_counts

PRIOR = "--prior-shape", 1, "--prior-rate", 1, "--exact-only"
GERMAN = "Jahr;Unfälle;Dauer\n2019;4;0,5\n2020;3;1,5\n"


@pytest.fixture
def read_totals(record, tmp_path):
    """The events, the exposure and the notes that `accidents` takes from a file."""

    def read(content, *options):
        (tmp_path / "data").write_bytes(content if isinstance(content, bytes) else content.encode())
        result = record("accidents", "data", *options, *PRIOR)
        return result["posterior"]["shape"] - 1, result["posterior"]["rate"] - 1, result["notes"]

    return read


@pytest.mark.parametrize(
    "content",
    [
        "count\n4\n3",
        "4\n3",
        "4 3",
        "4,3",
        "count\r\n4.0\r\n3\r\n",
        "Accidents at the crossing\n\nyear,count\n2019,4\n\n2020,3\n,\n",
        "Report for 2019, 2020\nyear,count\n2019,4\n2020,3\n",
        "# exported 2021\n# by the city\nyear, Count \n2019,4\n2020,3\n",
        "year\tcount\n2019\t4\n2020\t3\n",
        "year count\n2019  4\n2020  3\n",
        'sep=;\n"year";"count"\n"2019";"4"\n"2020";"3"\n',
    ],
)
def test_reader_gives_the_same_counts_in_every_layout(read_totals, content):
    assert read_totals(content) == (7, 2, [])


@pytest.mark.parametrize(
    "content",
    [
        GERMAN.encode("utf-8-sig"),
        GERMAN.encode("cp1252"),
        GERMAN.replace(";", "\t").encode("utf-16"),
    ],
)
def test_reader_takes_encodings_and_decimal_commas(read_totals, content):
    assert read_totals(content, "--count", "Unfälle", "--exposure", "dauer") == (7, 2, [])


def test_reader_takes_an_excel_workbook(read_totals, tmp_path):
    frame = pd.DataFrame({"Jahr": [2019, 2020], "Unfälle": [4, 3], "Dauer": [0.125, 1.875]})
    frame.to_excel(tmp_path / "book.xlsx", index=False, startrow=2)
    assert read_totals(
        (tmp_path / "book.xlsx").read_bytes(), "--count", "Unfälle", "--exposure", "Dauer"
    ) == (7, 2, [])


def test_short_utf8_is_not_taken_for_another_encoding(record):
    result = record("schools", "-", "--exact-only", stdin="effect,se\n\u22128,1\n\u22128,1\n")
    assert result["parameters"]["mu"]["exact"]["mean"] < -5


def test_names_that_look_alike_are_one_site_and_case_is_queried():
    names = ["Caf\u00e9 Rd", "Cafe\u0301\u00a0Rd", "Elm"]
    assert list(exactbayes.sites([1, 2, 0], site=names, exact_only=True).table["count"]) == [3, 0]
    with pytest.raises(exactbayes.InputError, match="letter case"):
        exactbayes.sites([1, 2, 0], site=["Elm", "Oak", "elm"])


def test_trace_reader_skips_blank_rows_and_counts_divergences(tmp_path):
    rows = (
        "# Stan\nchain,draw,rate,divergent__\n1,2,2.0,1\n1,1,1.0,0\n\n2,1,3.0,0\n2,2,4.0,0\n,,,\n"
    )
    (tmp_path / "draws.csv").write_text(rows)
    result = exactbayes.accidents(trace=tmp_path / "draws.csv")
    assert (result.draws["rate"].tolist(), result.comparison.divergences) == ([[1, 2], [3, 4]], 1)


def test_reader_takes_standard_input(record):
    assert record("accidents", "-", *PRIOR, stdin="count\n4\n3\n")["posterior"] == {
        "shape": 8,
        "rate": 3,
    }


@pytest.mark.parametrize("blank", ["", "NA", "n/a"])
def test_a_missing_count_takes_its_exposure_with_it(read_totals, blank):
    content = f"year,count,exposure\n2019,3,1\n2020,{blank},5\n2021,2,1"
    assert read_totals(content) == (5, 2, ["Left out 1 row with a missing value: row 3."])


@pytest.mark.parametrize("label", ["Total", "TOTAL:", "Sum", "Gesamt", ""])
def test_a_total_is_not_data(read_totals, label):
    assert read_totals(f"year,count\n2019,4\n2020,3\n{label},7") == (
        7,
        2,
        ["Left out 1 row with a total: row 4."],
    )


def test_dashes_under_the_header_do_not_renumber_the_sites(tmp_path):
    path = tmp_path / "sites.csv"
    path.write_text("count,exposure\n-,-\n3,1\n-,-\n2,1")
    assert list(read_counts(path).periods) == [1, 3]


def test_reader_drops_a_labelled_total_from_a_list(read_totals):
    assert read_totals("count\n4\n3\nTotal\n7")[:2] == (7, 2)


def test_zero_exposure_with_no_events_adds_nothing(read_totals):
    assert read_totals("count,exposure\n4,2\n0,0") == (4, 2, [])


def test_exposures_multiply_and_frequencies_repeat(read_totals):
    options = "--count", "k", "--exposure", "a", "--exposure", "b", "--frequency", "f"
    assert read_totals("k,a,b,f\n1,2,3,10\n0,1,1,5", *options) == (10, 65, [])


def test_a_decimal_mark_settles_an_ambiguous_number(read_totals):
    content = 'count,exposure\n4,"1,234"\n'
    assert read_totals(content, "--decimal", ".")[1] == 1234
    assert read_totals(content, "--decimal", ",")[1] == approx(1.234)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("year,count\n2019,2.9", "row 2, column 'count': '2.9' has a fraction"),
        ("year,count\n2019,1\n2020,many", "row 3, column 'count'"),
        ("count,exposure\n5,0", "no exposure, yet the row has events"),
        ("count,exposure\n5,-1", "negative"),
        ('count,exposure\n4,"1,234"', "--decimal"),
        ("a,b\n1,2\n3,4", "the choices are 'a', 'b'"),
        ("year,count\n2019,4\nTotal,9", "labelled like a total"),
        ("year,count\n2019,4\n2020,3\n2021,1,7", "row 4 has more cells"),
        ("count\n1\n\uff19", "row 3"),
        ("", "no numbers"),
        (b"\x00\x01\x02\xff" * 50, "data:"),
    ],
)
def test_a_bad_file_is_refused_and_nothing_is_written(refusal, tmp_path, content, cause):
    (tmp_path / "data").write_bytes(content if isinstance(content, bytes) else content.encode())
    assert cause in refusal("accidents", "data", "--out", "report")
    assert [path.name for path in tmp_path.iterdir()] == ["data"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("accidents --counts 2.9,0.9,4.7", "whole numbers"),
        ("accidents --counts=-1,2", "negative"),
        ("accidents --counts 1,inf", "not a finite number"),
        ("accidents --counts many", "not a finite number"),
        ("accidents --prior-shape 1", "both"),
        ("accidents --prior-shape 1 --prior-rate 0", "above 0"),
        ("accidents --horizon nan", "a finite number"),
        ("accidents --count deaths", "no data"),
        ("accidents absent.csv", "cannot be read"),
        ("accidents --prob 95", "between 0 and 1"),
        ("accidents --sampler magic", "unknown sampler"),
        ("paintball --hits 15,45", "off the 30 ft wall"),
        ("paintball --hits 1.5 --integer", "whole numbers"),
        ("lighthouse --alpha-range=2,1", "run upwards"),
        ("sites --shape-prior 1", "two numbers"),
    ],
)
def test_a_bad_option_is_refused(refusal, line, cause):
    assert cause in refusal(*line.split())


def test_reader_takes_arrays_of_any_flat_shape():
    column = read_counts(np.array([[4], [3], [1]]), exposure=np.array([1, 2, 3]))
    assert (list(column.events), list(column.exposures)) == ([4, 3, 1], [1, 2, 3])
    with pytest.raises(exactbayes.InputError, match="3 rows of data but 2 of exposure"):
        exactbayes.accidents([4, 3, 1], [1, 2])


@pytest.mark.parametrize("solve", [exactbayes.accidents, exactbayes.sites, exactbayes.changepoint])
def test_python_callers_get_the_same_checks(solve):
    with pytest.raises(exactbayes.InputError, match="fraction"):
        solve([2.9, 1])
    assert "missing value" in solve([3, np.nan, 2], exact_only=True).story.notes[0]


def test_too_many_rows_are_refused(monkeypatch, refusal):
    monkeypatch.setattr(reader, "MAX_ROWS", 10)
    assert "limit of 10" in refusal("accidents", "-", stdin="1\n" * 20)


@given(
    st.lists(st.tuples(st.integers(0, 10**6), st.floats(0.01, 1e5)), min_size=1, max_size=8),
    st.sampled_from([(",", "."), (";", ","), ("\t", "."), ("\t", ","), ("|", ".")]),
    st.sampled_from(["", "A title\n", "\n\n# note\n"]),
)
def test_any_dialect_reads_back(tmp_path_factory, rows, dialect, title):
    frame = pd.DataFrame(rows, columns=["count", "exposure"])
    path = tmp_path_factory.mktemp("d") / "x"
    path.write_text(
        title + frame.to_csv(sep=dialect[0], decimal=dialect[1], index=False, float_format="%.6f")
    )
    counts = read_counts(path)
    assert np.column_stack([counts.events, counts.exposures]) == approx(frame.to_numpy(), abs=1e-6)
