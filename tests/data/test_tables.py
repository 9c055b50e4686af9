from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import Workbook

from zslbench.data import checks
from zslbench.data.formats.array_files import ArrayFile
from zslbench.data.formats.tables import read_table
from zslbench.errors import InputError

LABELS, VALUES = ["café", "NA", ""], [[1.5, -2], [0.25, 1000], [3, 4]]
FRAME = pd.DataFrame({"label": ["café", "NA", None], "a": [1.5, 0.25, 3], "b": [-2, 1000, 4]})


def read(path, text=None):
    if text is not None:
        path.write_bytes(text.encode())
    table = read_table(path, ("label", "id"), required=("label",), sheet="features")
    matrix = table.numbers()
    return SimpleNamespace(
        texts=table.texts, names=matrix.columns, values=matrix.values, lines=matrix.lines
    )


def save_xlsx(path, **sheets):
    workbook = Workbook()
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    workbook.save(path)


@pytest.mark.parametrize(
    "text",
    [
        "label,a,b\ncafé,1.5,-2\nNA,0.25,1000\n,3,4",
        "\ufefflabel;a;b\r\ncafé;1,5;-2\r\nNA;0,25;1000\r\n;3;4\r\n",
        "label\ta\tb\rcafe\u0301\t1,5\t−2\rNA\t0,25\t1e3\r\t3\t4\r",
        ' Label , a ,b,,\n\n café, "1,5",-2,,\n,,,,\nNA,"0,25",1000\n ,3,4\n\n',
        'Birds of 5", by label, 2024, v2\n\nLABEL,a,b\ncafé,1.5,-2\nNA,.25,1000\n,3,4\n',
        "label,a,b\ncafé,1.5,-2\nNA,0.25,1000\n,3,4\nTotal,4.75,1002",
        "sep=;\na;label;b\n1.5;café;-2\n0.25;NA;1000\n3;;4\n",
        ",label,a,b\n0,café,1.5,-2\n1,NA,0.25,1000\n2,,3,4\n",
        '# label a b\ncafé 1.5 -2\nNA 0.25 1000\n"" 3 4\n',
        'Rows by label and id, 2024\n label    a     b\n  café  1.5    -2 \n NA .25 1e3\n "" 3 4\n',
        '"label" "a" "b"\n"1" "café" 1.5 -2\n"2" "NA" 0.25 1000\n"3" "" 3 4\n',
        'label,a,b\ncafé,1.5,-2\nNA,0.25,"1,000.00"\n,3,4',
        "label;a;b\ncafé;1,5;-2\nNA;0,25;1.000,0\n;3;4",
        "label;a;b\ncafé;1,5;-2\nNA;0,25;1\xa0000\n;3;4",
        "label,a,b\ncafé,150%,-2\nNA,25%,1000\n,300%,4",
        'label,Note,a,b,Note,Seen on\ncafé,"ok, v1.2",1.5,-2,,2024-05-01\nNA,,0.25,1000,,\n,,3,4,,',
    ],
)
def test_text_as_spreadsheets_save_it(tmp_path, text):
    table = read(tmp_path / "rows.CSV", text)
    assert (table.texts, table.names) == ({"label": LABELS}, ("a", "b"))
    assert table.values.tolist() == VALUES


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("t.xlsx", lambda path: FRAME.to_excel(path, startrow=2, startcol=2, index=False)),
        ("t.xlsx", lambda path: FRAME.to_excel(path)),
        ("t.parquet", lambda path: FRAME.set_axis([7, 3, 4]).to_parquet(path)),
        ("t.npz", lambda path: np.savez(path, labels=LABELS, features=VALUES)),
        ("t.npz", lambda path: np.savez(path, labels=LABELS, att=VALUES, other=np.eye(2))),
        ("t.parquet", lambda path: FRAME.astype({"label": "category"}).to_parquet(path)),
        ("t.npz", lambda path: np.savez(path, label=LABELS, x=np.transpose(VALUES), note=[{}])),
        ("t.xlsx", lambda path: FRAME.assign(a=["1,5", 0.25, 3], note="ok").to_excel(path)),
        ("t.parquet", lambda path: FRAME.assign(note="ok", none=np.nan).to_parquet(path)),
        ("t.parquet", lambda path: FRAME[["label"]].assign(x=VALUES).to_parquet(path)),
    ],
)
def test_other_formats(tmp_path, name, save):
    save(tmp_path / name)
    table = read(tmp_path / name)
    assert (table.texts, table.values.tolist()) == ({"label": LABELS}, VALUES)


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.floats(width=32, allow_nan=False, allow_infinity=False), min_size=1, max_size=5),
    st.sampled_from([",.", ";,", "\t."]),
)
def test_numbers_survive_exactly(tmp_path_factory, numbers, marks):
    path = tmp_path_factory.getbasetemp() / "numbers.csv"
    frame = pd.DataFrame({"label": "x", "a": numbers})
    frame.to_csv(path, sep=marks[0], decimal=marks[1], index=False)
    assert read(path).values.ravel().tolist() == numbers


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Title\n\nlabel,a,b\nx,1,2\n\nx,,2\n", "row 6, column 'a' is empty"),
        ("label,a,b\nx,1\nx,1,2\n", "row 2, column 'b' is empty"),
        ("label,a\nx,#N/A\nx,1\n", "row 2, column 'a' holds '#N/A'"),
        ("label,a\nx,nan\nx,1\n", "row 2, column 'a' is empty or NaN"),
        ("label,a\nx,1e39\n", "expected a finite"),
        ("label,a\nx,1_0\n", "holds '1_0'"),
        ("label,a\nx,1,5\n", "row 2, column 3 holds '5' but has no header"),
        ('label,a\nx,"1,234"\nx,7\n', "row 2, column 'a' holds '1,234', which is ambiguous"),
        ("label;a\nx;1.234\n", "'1.234', which is ambiguous"),
        ("label;a\nx;1,5\nx;1.234\n", "row 3.*ambiguous"),
        ("label,a,Label\nx,1,y\n", "2 columns named 'label'"),
        ("label,a,a\nx,1,2\n", "2 columns named 'a'"),
        ("class,a\nx,1\n", "no column 'label'.*'class'"),
        ('label,a\n"x,1\ny,2\n', "quote"),
        ("label,a\n", "no rows"),
        ("", "is empty"),
        ("label,a\nx,12 cm\nx,3 cm\n", "row 2, column 'a' holds '12 cm'"),
        ('label,a\nx,"1,234.5"\nx,"1,234"\n', "row 3.*ambiguous"),
        ("label,a,b\nx,yes,1\nx,maybe,2\n", "row 3, column 'a' holds 'maybe'"),
        ("label,a,b\nx,x,1\nx,,2\n", "row 2, column 'a' holds 'x'"),
        ("label,a,b\nx,#REF!,1\nx,#REF!,2\n", "holds '#REF!'"),
        ("label,a\nx,25%\nx,30\n", "holds '25%'"),
        ('label,a\n"x,1\n"y,2\n', "row 2.*quote"),
        ("1.5,2\n3,4\n", "no column 'label'"),
    ],
)
def test_ambiguous_text_is_refused_with_its_place(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path / "rows.csv", text)


def test_yes_and_no(tmp_path):
    table = read(tmp_path / "t.csv", "label,a,b\nx,Yes,TRUE\ny,no,false\n")
    assert table.values.tolist() == [[1, 1], [0, 0]]


def test_a_formula_with_no_stored_value_is_refused(tmp_path):
    save_xlsx(tmp_path / "t.xlsx", one=[["label", "a", "b"], ["x", 1, "=B2*2"]])
    with pytest.raises(InputError, match="cell C2 has a formula"):
        read(tmp_path / "t.xlsx")


STRAY = ['"Best card ever', "Where is my card?", 'The envelope was 6"', "Close it"]
TWO_LINES = ["Hello\nthanks, bye", 'a "b"']


@pytest.mark.parametrize(
    ("content", "column", "texts"),
    [
        ("id\ttext\n" + "".join(f"a{n}\t{x}\n" for n, x in enumerate(STRAY)), "text", STRAY),
        ("id,text\n" + "".join(f"{n},{x}\n" for n, x in enumerate(STRAY)), "text", STRAY),
        (pd.DataFrame({"text": TWO_LINES}).to_csv(), "text", TWO_LINES),
        (pd.DataFrame({"text": TWO_LINES}).to_csv(sep="\t"), "text", TWO_LINES),
        ('"what, if anything?"\n"a, b"\nc\n', "what, if anything?", ["a, b", "c"]),
        ("id,text\n1," + "long " * 30_000 + "end\n", "text", ["long " * 30_000 + "end"]),
    ],
    ids=["stray tsv", "stray csv", "lines csv", "lines tsv", "odd header", "long cell"],
)
def test_texts_as_they_come(tmp_path, content, column, texts):
    (tmp_path / "t.csv").write_text(content)
    table = read_table(tmp_path / "t.csv", [column, "id"], required=[column], numbers=False)
    assert table.texts[column] == texts


def test_a_text_is_not_cut_at_a_comma_that_lacks_quotes(tmp_path):
    (tmp_path / "t.csv").write_text("id,text\n1,bye\n2,hello, world\n")
    with pytest.raises(InputError, match="row 3, column 3 holds 'world'"):
        read_table(tmp_path / "t.csv", ["text", "id"], required=["text"], numbers=False)


def test_labels_keep_their_marks_beside_decimal_commas(tmp_path):
    table = read(tmp_path / "t.csv", 'label;a\nSt. Kilda, UK;1,5\n\n"a;b";2,25\n')
    assert (table.texts["label"], table.lines) == (["St. Kilda, UK", "a;b"], [2, 4])
    assert table.values.tolist() == [[1.5], [2.25]]


def test_a_faulty_cell_does_not_make_a_header_or_a_label(tmp_path):
    for text in ("n/a,1.5,2\n0.5,3,4\n1,2,3\n", "0.5,1.5,2.5,(2)\n1,3,4,5\n"):
        (tmp_path / "t.csv").write_text(text)
        with pytest.raises(InputError, match="row 1, column"):
            read_table(tmp_path / "t.csv", ["label"]).numbers()


def test_a_pandas_index_of_names_is_the_label(tmp_path):
    table = read(tmp_path / "t.csv", ",a\nowl,1\ngull,2\n")
    assert (table.texts, table.names) == ({"label": ["owl", "gull"]}, ("a",))


@pytest.mark.parametrize(
    "cells",
    [
        ["low", "high"] * 10,
        ["small", "medium", "large"],
        ["", "x", ""],
        ["#REF!"] * 20,
        [f"${n}.50" for n in range(20)],
    ],
)
def test_a_column_of_words_that_may_describe_the_rows_is_refused(tmp_path, cells):
    pd.DataFrame({"label": "x", "a": 1, "size": cells}).to_csv(tmp_path / "t.csv")
    with pytest.raises(InputError, match=r"column 'size'.*(as a number|is empty)"):
        read(tmp_path / "t.csv")
    assert read_table(tmp_path / "t.csv", ["label"]).numbers(expected=()).columns == ("a",)


def test_a_column_that_groups_no_rows_is_left_out(tmp_path):
    files = [f"{n}/owl_{n}.jpg" for n in range(10)]
    pd.DataFrame({"label": "x", "a": 1, "img": files, "site": "Kew"}).to_csv(tmp_path / "t.csv")
    assert read(tmp_path / "t.csv").names == ("a",)


def test_a_column_with_no_number_is_left_out_with_a_notice(tmp_path, caplog):
    table = read(tmp_path / "rows.csv", "label,a,Remarks,b\nx,1,checked,2\ny,3,,4\n")
    assert (table.names, table.values.tolist()) == (("a", "b"), [[1, 2], [3, 4]])
    assert "left out: 'Remarks'" in caplog.text


@pytest.mark.parametrize(
    ("row", "outcome"),
    [
        ("y;;2,5", 2.5),
        ("\n;;\ny;;−2,5", -2.5),
        ('"y\nz"; "a;b"; 2,5;;', 2.5),
        ("y;;", "row 32, column 'a' is empty"),
        ("y;;nan", "row 32, column 'a' is empty or NaN"),
        ("y;;1.234", "row 32.*ambiguous"),
        ("y;7;2,5", "row 2, column 'note' holds 'ok'"),
        ("y;;2;5", "row 32, column 4 holds '5'"),
    ],
)
def test_a_later_row_is_read_as_the_first_is(tmp_path, monkeypatch, row, outcome):
    monkeypatch.setattr("zslbench.data.formats.tables.sheets.HEADER_WITHIN", 10)
    text = "label;note;a\n" + "x;ok;0,1\n" * 30 + row + "\nx;ok;0,1" * 30
    if isinstance(outcome, str):
        with pytest.raises(InputError, match=outcome):
            read(tmp_path / "rows.csv", text)
    else:
        table, tenths = read(tmp_path / "rows.csv", text), [np.float32(0.1)] * 30
        assert table.values.ravel().tolist() == [*tenths, outcome, *tenths]
        assert table.lines[-1] == 62 + 2 * row.startswith("\n")


def test_text_in_another_encoding_says_how_to_save_it(tmp_path):
    FRAME.to_csv(tmp_path / "t.csv", encoding="cp1252")
    with pytest.raises(InputError, match="CSV UTF-8"):
        read(tmp_path / "t.csv")


def test_a_workbook_with_two_tables_needs_a_named_sheet(tmp_path):
    path, first, second = tmp_path / "t.xlsx", [["label", "a"], [1, 2]], [["label", "a"], [3.0, 4]]
    save_xlsx(path, one=first, Features=second)
    assert read(path).texts["label"] == ["3"]
    save_xlsx(path, one=first, two=second)
    with pytest.raises(InputError, match="several sheets: one, two"):
        read(path)


def test_faults_in_typed_formats(tmp_path):
    FRAME.assign(a=[1, None, 2]).to_parquet(tmp_path / "t.parquet")
    with pytest.raises(InputError, match="row 2, column 'a' is empty"):
        read(tmp_path / "t.parquet")
    np.savez(tmp_path / "t.npz", label=np.array(LABELS, object), features=VALUES)
    with pytest.raises(InputError, match="pickled"):
        read(tmp_path / "t.npz")
    np.savez(tmp_path / "t.npz", label=LABELS[:1], features=VALUES)
    with pytest.raises(InputError, match="same number of rows"):
        read(tmp_path / "t.npz")


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "npz", "pkl"])
def test_a_damaged_file_is_named(tmp_path, suffix):
    with pytest.raises(InputError, match=rf"t\.{suffix} is not"):
        read(tmp_path / f"t.{suffix}", "label,a\nx,1\n")


@pytest.mark.parametrize(
    ("suffix", "save"),
    [("csv", FRAME.to_csv), ("xlsx", FRAME.to_excel), ("parquet", FRAME.to_parquet)],
)
@pytest.mark.parametrize("limit", ["MAX_ROWS", "MAX_DIMENSIONS", "MAX_BYTES"])
def test_limits(tmp_path, monkeypatch, suffix, save, limit):
    save(tmp_path / f"t.{suffix}")
    monkeypatch.setattr(checks, limit, 1)
    with pytest.raises(InputError, match="the limit is 1"):
        read(tmp_path / f"t.{suffix}")


def test_a_file_past_a_limit_is_refused_before_it_is_read_whole(tmp_path, monkeypatch):
    monkeypatch.setattr("zslbench.data.checks.MAX_ROWS", 100)
    table, array = tmp_path / "rows.csv", tmp_path / "rows.npy"
    table.write_text("label,a,b\n" + "cat,1,2\n" * 500)
    with pytest.raises(InputError, match="has 101 rows; the limit is 100"):
        read_table(table, ["label"])
    np.save(array, np.ones((500, 2)))
    array.write_bytes(array.read_bytes()[:200])  # the header alone can still be read
    with pytest.raises(InputError, match="has 500 rows; the limit is 100"):
        ArrayFile(array).read("features")
