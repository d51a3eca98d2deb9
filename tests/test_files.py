"""Files as people and spreadsheets save them give the clean file's table, or say why not."""

import csv
import gzip
import io
import unicodedata
from contextlib import suppress

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas._libs.parsers import STR_NA_VALUES

import pystan_models as psm


@pytest.fixture
def trial():
    rng = np.random.default_rng(3)
    frame = pd.DataFrame(
        {
            "town": np.tile(["Zürich", "São Paulo", "Malmö"], 10),
            "arm": np.repeat(["None", "low dose", "high, slow; early"], 10),
            "visit": pd.date_range("2024-01-03", periods=30, freq="9D", unit="us"),
            "income": rng.lognormal(8, 1, 30).round(2),
            "age": rng.integers(20, 70, 30),
            "ok": rng.random(30) < 0.5,
            "y": rng.normal(size=30).round(6),
        }
    )
    frame.loc[3, "y"] = np.nan
    return frame


def text_of(frame, **options):
    return frame.to_csv(**{"index": False} | options)


def read(contents, **options):
    return psm.read_table(io.BytesIO(getattr(contents, "encode", lambda: contents)()), **options)


def as_r_writes(frame, separator=" ", corner=()):
    def cell(value):
        if pd.isna(value):
            return "NA"
        if isinstance(value, pd.Timestamp | bool):
            return str(value).upper()[:10]
        return f'"{value}"' if isinstance(value, str) else repr(value)

    rows = [[*corner, *frame], *([str(n + 1), *row] for n, *row in frame.itertuples())]
    return "".join(separator.join(map(cell, row)) + "\n" for row in rows)


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append([None if pd.isna(cell) else cell for cell in row])
    book.save(file)
    return file.getvalue()


def rows_of(frame):
    return [list(frame), *frame.itertuples(index=False)]


def with_lines(frame, change, **options):
    return "\n".join(change(text_of(frame, **options).splitlines())) + "\n"


def continental(frame, thousands):
    income = frame.income.map(lambda v: f"{v:_}".replace(".", ",").replace("_", thousands))
    return text_of(frame.assign(income=income), sep=";", decimal=",")


VARIANTS = {
    "clean": text_of,
    "tabs": lambda f: text_of(f, sep="\t"),
    "bars": lambda f: text_of(f, sep="|"),
    "decimal commas": lambda f: text_of(f, sep=";", decimal=","),
    "quoted decimal commas": lambda f: text_of(f, decimal=","),
    "points between thousands": lambda f: continental(f, "."),
    "spaces between thousands": lambda f: continental(f, "\N{NO-BREAK SPACE}"),
    "commas between thousands": lambda f: text_of(f.assign(income=f.income.map("{:,}".format))),
    "typographic minus": lambda f: text_of(f).replace(",-", ",\N{MINUS SIGN}"),
    "byte-order mark": lambda f: text_of(f, quoting=csv.QUOTE_ALL).encode("utf-8-sig"),
    "Excel's Unicode text": lambda f: text_of(f, sep="\t", lineterminator="\r\n").encode("utf-16"),
    "UTF-16 with no mark": lambda f: text_of(f).encode("utf-16-be"),
    "Windows": lambda f: text_of(f, sep=";", decimal=",", lineterminator="\r\n").encode("cp1252"),
    "old Mac": lambda f: text_of(f, lineterminator="\r"),
    "decomposed accents": lambda f: unicodedata.normalize("NFD", text_of(f)),
    "padding": lambda f: as_r_writes(f, " ,  ", [""]),
    "a title": lambda f: "Visits in 2024, by town\n\n" + text_of(f),
    "a padded title": lambda f: "Visits,,,,,,\nExported:,2024-01-01,,,,,\n,,,,,,\n" + text_of(f),
    "names of groups of columns": lambda f: "Who,,,What,,,\n" + text_of(f),
    "Excel's sep line": lambda f: "sep=;\n" + text_of(f, sep=";"),
    "empty rows": lambda f: with_lines(f, lambda r: [*r[:5], "", "  ", ",,,,,,", *r[5:], ",,,,,,"]),
    "a row of dashes": lambda f: with_lines(f, lambda r: [r[0], ",,,-,-,,-", *r[1:]]),
    "an empty first column": lambda f: with_lines(f, lambda rows: [f",{row}" for row in rows]),
    "a last comma": lambda f: with_lines(f, lambda r: [r[0], *(f"{row}," for row in r[1:])]),
    "pandas' index": lambda f: f.to_csv(),
    "write.csv": lambda f: as_r_writes(f, ",", [""]),
    "write.table": as_r_writes,
    "write.table with tabs": lambda f: as_r_writes(f, "\t"),
    "write.table with commas": lambda f: as_r_writes(f, ","),
    "aligned columns": lambda f: as_r_writes(f, "    "),
    "day first": lambda f: text_of(f, date_format="%d/%m/%Y"),
    "month first": lambda f: text_of(f, date_format="%m/%d/%Y %H:%M"),
    "month names": lambda f: text_of(f, date_format="%d %b %Y"),
    "gzip": lambda f: gzip.compress(text_of(f).encode()),
    "Parquet": lambda f: f.to_parquet(),
    "Excel": lambda f: workbook(data=rows_of(f)),
    "Excel with text for numbers": lambda f: workbook(
        data=rows_of(
            f.assign(**{n: f[n].astype(str).str.replace(".", ",") for n in ("income", "y")})
        )
    ),
    "Excel with a title and notes": lambda f: workbook(
        notes=[["Read me"], ["Ask the clinic"]],
        data=[["Visits"], [], *([None, *row] for row in rows_of(f))],
        empty=[],
    ),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_variants_give_the_clean_table(trial, tmp_path, name):
    contents = VARIANTS[name](trial)
    file = tmp_path / "my trial (1).DAT"
    file.write_bytes(contents.encode() if isinstance(contents, str) else contents)
    found = psm.read_table(file)
    pd.testing.assert_frame_equal(found, trial, check_exact=True)
    with pytest.warns(psm.DataWarning, match="Left out 1 row"):
        psm.Model("y ~ town + arm + income + age + ok", found, dropna=True)


def test_a_merged_label_is_each_of_its_rows():
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in ([], [None, "g", "y"], [None, "a", 1], [None, None, 2], [None, None, 3]):
        book.active.append(row)
    book.active.merge_cells("B3:B4")
    book.save(file)
    assert read(file.getvalue()).g.fillna("?").tolist() == ["a", "a", "?"]


def summary(rows, how, label, digits=12):
    return pd.DataFrame([{"g": label, **rows[["y", "x"]].agg(how).round(digits)}])


SUMMARIES = {
    "statistics": lambda d: [
        d,
        *(summary(d, how, how.title(), 1) for how in ("mean", "min", "max")),
    ],
    "a total and notes": lambda d: [
        d,
        summary(d, "sum", "All"),
        pd.DataFrame({"g": list("note") * 4}),
    ],
    "a total on top": lambda d: [summary(d, "sum", "World"), d],
    "a rounded total on top": lambda d: [summary(d, "sum", "Total", 0), d],
    "subtotals": lambda d: [
        part for g, rows in d.groupby("g") for part in (rows, summary(rows, "sum", f"{g} Total"))
    ],
    "means with no label": lambda d: [d, summary(d, "mean", None)],
    "rounded means": lambda d: [d, summary(d, "mean", "TOTAL (n=120)", 1)],
    "in German": lambda d: [d, summary(d, "mean", "Mittelwert", 1)],
}


@pytest.mark.parametrize("name", SUMMARIES)
def test_totals_are_never_observations(d, name):
    with pytest.raises(psm.DataError, match="holds totals or means"):
        read(text_of(pd.concat(SUMMARIES[name](d[["g", "y", "x"]]))))


@pytest.mark.parametrize("label", ["Average", "Total Recall", "SD"])
def test_a_label_that_only_mentions_a_total_is_a_label(d, label):
    rows = d[["g", "y", "x"]].assign(g=d.g.where(d.index % 57 != 2, label), n=d.index + 1)
    assert len(read(text_of(rows))) == 120


def test_row_names_label_the_rows():
    table = read('"mpg" "cyl"\n"Mazda RX4" 21 6\n"Datsun 710" 22.8 4\n')
    assert table.to_dict() == {
        "mpg": {"Mazda RX4": 21, "Datsun 710": 22.8},
        "cyl": {"Mazda RX4": 6, "Datsun 710": 4},
    }


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("g\nlow dose\nhigh dose\n", {"g": ["low dose", "high dose"]}),
        ("y,x\n1,2", {"y": [1], "x": [2]}),
        ("country,2019,2020\nPeru,1,2\n", {"country": ["Peru"], "2019": [1], "2020": [2]}),
        ("y,,x\n1,2,3\n4,5,6\n", {"y": [1, 4], "Unnamed: 1": [2, 5], "x": [3, 6]}),
        ('y,g\n1,"two\nlines"\n2,5" pipe\n', {"y": [1, 2], "g": ["two\nlines", '5" pipe']}),
        ("y,id\n1,0x1F\n2,0x20\n", {"y": [1, 2], "id": ["0x1F", "0x20"]}),
        ("y,er\n1,+\n2,-\n", {"y": [1, 2], "er": ["+", "-"]}),
        ("y;x\n0,5;1.250\n1,5;980\n", {"y": [0.5, 1.5], "x": [1250, 980]}),
        ("y;x\n0.5;1.250\n1.5;980\n", {"y": [0.5, 1.5], "x": [1.25, 980]}),
        ("y,x\n0.1234567890123456789,1e-320\n", {"y": [0.1234567890123456789], "x": [1e-320]}),
    ],
)
def test_small_tables(text, expected):
    assert read(text).to_dict("list") == expected


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"", "it is empty"),
        (b"y,x\n", "no rows"),
        (b"y,x\n1,2\n3,4\n1,2,3\n", "line 4 has 3 cells where the header has 2"),
        (b"y,x\n1,2,3\n4,5,6\n", "line 2 has 3 cells"),
        (b"y,x,z\n1,2,3\n4,6\n7,8,9\n", "line 3 has 2 cells"),
        (b'y,x,g\n1,2,"a\n3,4,b\n5,6,c\n', "quotation mark in line 2"),
        (b"y,x,x\n1,2,3\n", "several columns named 'x'"),
        (b"1.5,2\n3,4\n", "no header"),
        (b"g,y,x\na,1,2\nb,2,5\na,4,1\nb,3,3\nTotal,,9\n", "starts Total, 9 holds totals"),
        (b"g,y,x\na,1,2\nb,2,5\na,4,1\nb,3,3\nSumme,10,11\n", "starts Summe, 10, 11"),
        (b"y,x\nkg,cm\n1,2\n3,4\n", "because of 'kg' in row 0"),
        (workbook(a=[["y", "x"], ["2,5", 1.125], ["1,5", 2.375]]), r"'1\.125'.*decimal"),
        (workbook(a=[["y", "x"], [1, 0.98], [2, "1,250"]]), "'1,250'.*decimal"),
        (workbook(a=[["y", "x"], [1, 980], [2, "1.250"]]), r"'1\.250'.*decimal"),
        (b"y  x  g\n1  2  New York\n2  3  San Jose\n5  4  El Paso\n", "line 2 has 4 cells"),
        (b"Station,Oslo\nYear,2024\n\ny,x\n1,2\n", "'x' is a value in the first rows.*header"),
        (b"y,x\n1,41\n2,-999\n3,700\n", "-999, far from.*code for missing"),
        (b"y,x\n1,-4.5\n2,9999\n3,70\n", "9999, far from"),
        (b"y,x\n1,1\n2,99\n3,5\n4,99\n", "99, far from"),
        (b"y,x\n1,5%\n2,10%\n3,20%\n", "looks like numbers but is text"),
        (b"y;x\n1;1.250\n2;980\n", r"'1\.250'.*decimal"),
        (b'y,x\n1,"1,250"\n2,980\n', "'1,250'.*decimal"),
        (b'y,x\n0.5,"1,2"\n2,"2,3"\n', "'1,2'.*decimal"),
        (b"y,x\n1,01/02/2024\n2,03/02/2024\n", "looks like dates.*order.*date_format"),
        (b"y,x\n1,31/01/24\n2,13/02/24\n", "looks like dates"),
        (b"y,x\n1,2024-01-31\n2,2024-02-01\n3,soon\n", "dates.*because of 'soon' in row 2"),
        ("y,x\n1,Москва\n2,Казань\n".encode("cp1251"), "not Unicode.*encoding"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)), "not text"),
        (b"PK\x03\x04 and no more", "no workbook"),
        (b"PAR1 and no more", "damaged"),
        (gzip.compress(b"y,x\n1,2\n")[:-6], "Cannot read"),
        (workbook(a=[["y", "x"], [1, 2]], b=[["y", "x"], [3, 4]]), "sheets 'a', 'b'"),
        (None, "No such file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_in_doubt_is_refused_with_its_cause(tmp_path, contents, message):
    if contents is not None:
        (tmp_path / "d.csv").write_bytes(contents)
    with pytest.raises(psm.DataError, match=message):
        psm.Model("y ~ x", tmp_path / "d.csv")


@pytest.mark.parametrize(
    ("contents", "options", "x"),
    [
        ("y;x\n1;1.250\n2;980\n", {"decimal": ","}, [1250, 980]),
        ("y;x\n1;1.250\n2;980\n", {"decimal": "."}, [1.25, 980]),
        ('5" of rain,Oslo\n"Year,2024\n\ny,x\n1,2\n', {"header": 4}, [2]),
        (workbook(a=[[], ["Station", "Oslo"], ["y", "x"], [1, 2]]), {"header": 3}, [2]),
        ("y,x\n1,01/02/24\n", {"date_format": "%d/%m/%y"}, [pd.Timestamp("2024-02-01")]),
        ("y,x\n1,41\n2,-999\n", {"missing": []}, [41, -999]),
        ("y,x\n1,41\n2,99\n3,99\n", {}, [41, 99, 99]),
        ("y,x\n1,2\n2,5\n4,1\n3,3\n10,11\n", {"keep_totals": True}, [2, 5, 1, 3, 11]),
        ("y:x\n1:2\n", {"separator": ":"}, [2]),
        ("y,x\n1,Łódź\n".encode("cp1250"), {"encoding": "cp1250"}, ["Łódź"]),
        (workbook(a=[["y", "x"], [1, 2]], b=[["y", "x"], [3, 1.25]]), {"sheet": "b"}, [1.25]),
        (workbook(a=[["y", "x"], [1, "2,5"], [2, 1.125]]), {"decimal": ","}, [2.5, 1.125]),
        ("y,x\n1,-999.0\n2,none\n3,4\n", {"missing": [-999, "none"]}, [None, None, 4]),
        ("y,x\n1,NA\n2,male\n", {"missing": "NA"}, [None, "male"]),
        ("y,x\nNA,NA\n2,Asia\n", {"missing": []}, ["NA", "Asia"]),
    ],
    ids=lambda value: str(value) if isinstance(value, dict) else "",
)
def test_options_settle_a_doubt(contents, options, x):
    table = read(contents, **options)
    assert [None if pd.isna(value) else value for value in table.x] == x
    assert not table.attrs


def test_a_doubt_matters_only_while_its_column_is_used_as_it_was(d):
    table = read(text_of(d.assign(sex=["NA", *["f", "m"] * 59, "f"])))
    psm.Model("y ~ x", table)
    for formula in ("y ~ sex", "y ~ index(sex)", "y ~ (1 | sex)"):
        with pytest.raises(psm.DataError, match="'NA', which may be a label or a missing value"):
            psm.Model(formula, table[table.x > 0], dropna=True)
    assert len(psm.Model("y ~ sex", table[table.sex != "NA"]).data) == 119


@pytest.mark.parametrize("spelling", sorted({*STR_NA_VALUES, ".", "?"} - {"None"}))
def test_spellings_of_missing_never_become_a_level(d, spelling):
    x, g = [spelling, *d.x[1:]], [spelling, *d.g[1:]]
    with pytest.raises(psm.DataError, match="Missing values per column: 'x': 1, 'g': 1"):
        psm.Model("y ~ x + g", read(text_of(d.assign(x=x, g=g))))
    with pytest.raises(psm.DataError, match="Missing values per column: 'g': 1|or a missing value"):
        psm.Model("y ~ g", read(text_of(d.assign(g=g))))


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        ("y,g\n1,NA\n2,ZA\n3,BW\n", "label"),
        ("y,g\n1,None\n2,low\nNA,high\n", "label"),
        ('"y","g"\n1,NA\n2,"ZA"\n3,"BW"\n', "gap"),
        ("y,g\n1,NA\n2,male\nNA,female\n", "gap"),
        ("y,g\n1,NA\n2,ZA\nNA,BW\n", "doubt"),
        ('"y","g"\n1,"NA"\n2,"Asia"\nNA,"Europe"\n', "doubt"),
        ("y,g\n1,NA\n2,WW\n3,WM\n", "doubt"),
        ("y,g\n1,null\n2,present\n3,present\n", "doubt"),
    ],
)
def test_a_label_never_silently_becomes_missing(text, verdict):
    table = read(text)
    assert pd.isna(table.g[0]) == (verdict == "gap")
    assert bool(table.attrs) == (verdict == "doubt")


@pytest.mark.parametrize("stray", ["None", "<0.1", "#DIV/0!", "about 3", "1O", "3 kg", "1.2.3"])
@pytest.mark.parametrize("column", ["x", "w", "hit"])
@pytest.mark.parametrize("formula", ["y ~ {}", "{} ~ y", "y ~ log1p({})"])
def test_one_stray_word_never_makes_a_factor(d, stray, column, formula):
    table = read(text_of(d.assign(**{column: [*d[column][:7], stray, *d[column][8:]]})))
    with pytest.raises(psm.DataError, match="looks like numbers") as refusal:
        psm.Model(formula.format(column), table)
    assert f"{stray!r} in row 7" in str(refusal.value)


def test_a_stray_word_is_named_even_in_a_row_that_is_left_out():
    with pytest.raises(psm.DataError, match="because of 'cm' in row 0"):
        psm.Model("y ~ x", read("y,x\n,cm\n1,2\n3,4\n2,2\n"), dropna=True)


@pytest.mark.parametrize("pattern", ["${:,.2f}", "{:.1f}%", "({:.2f})", "{:.2f} kg", "{:.4f}kg"])
def test_numbers_with_units_never_make_a_factor(d, pattern):
    with pytest.raises(psm.DataError, match="is text"):
        psm.Model("y ~ x", d.assign(x=d.x.map(pattern.format)))


@pytest.mark.parametrize("labels", [["0", "1", "2+"], ["10", "20", "placebo"], ["<5", "5-9", ">9"]])
def test_a_few_labels_may_have_digits(d, labels):
    model = psm.Model("y ~ 0 + g", read(text_of(d.assign(g=labels * 40))))
    assert list(model.design_matrix()) == [f"g[{label}]" for label in sorted(labels)]


@pytest.mark.parametrize("twin", ["A", "a ", "a.", "\N{FULLWIDTH LATIN SMALL LETTER A}"])
@pytest.mark.parametrize(
    "term", ["g", "C(g)", "C(g, Sum)", "0 + index(g)", "(1 | g)", "(1 | C(g))", "I(g == 'a')"]
)
def test_lookalike_labels_are_never_silently_apart(d, twin, term):
    with pytest.raises(psm.DataError, match=r"differ only in.*C\(g, exact=True\)"):
        psm.Model(f"y ~ {term}", d.assign(g=[twin, *d.g[1:]]))


@pytest.mark.parametrize(
    "term", ["C(g, exact=True)", "index(g, exact=True)", "C(g, levels=['AA', 'Aa', 'aa'])"]
)
def test_lookalike_labels_can_be_vouched_for(d, term):
    model = psm.Model(f"y ~ 0 + {term}", d.assign(g=["AA", "Aa", "aa"] * 40))
    assert list(model.design_matrix()) == ["g[AA]", "g[Aa]", "g[aa]"]


LABELS = st.text('abé ,;|"\n\t', min_size=1, max_size=6).map(lambda text: f"a{text}b")


@settings(max_examples=150)
@given(
    rows=st.lists(
        st.tuples(st.floats(-1e30, 1e30), LABELS, st.integers(-(2**62), 2**62)),
        min_size=1,
        max_size=4,
    ),
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
)
def test_what_a_program_writes_comes_back_exactly(rows, separator, quoting):
    frame = pd.DataFrame(rows, columns=["x", "g", "n"])
    text = text_of(frame, sep=separator, quoting=quoting)
    found = read(text, separator=separator, decimal=".")
    pd.testing.assert_frame_equal(found, frame, check_exact=True)


CELLS = st.sampled_from(
    [*'1,;\t \n\n\r"a-.\0é', "2,5", "NA", "1.250", "2024-01-31", "TRUE", "y,x\n"]
)


@settings(max_examples=400)
@given(st.binary(max_size=40) | st.lists(CELLS, max_size=30).map("".join))
def test_any_bytes_give_a_table_or_a_refusal(contents):
    with suppress(psm.DataError):
        assert isinstance(read(contents), pd.DataFrame)
