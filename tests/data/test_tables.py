import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import Workbook

from zslbench.data import limits
from zslbench.data.tables import read_table
from zslbench.errors import InputError

LABELS, VALUES = ["café", "NA", ""], [[1.5, -2], [0.25, 1000], [3, 4]]
FRAME = pd.DataFrame({"label": ["café", "NA", None], "a": [1.5, 0.25, 3], "b": [-2, 1000, 4]})


def read(path, text=None):
    if text is not None:
        path.write_bytes(text.encode())
    return read_table(path, ("label", "id"), required=("label",), sheet="features")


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
        ("label,a,b\nx,1\n", "row 2, column 'b' is empty"),
        ("label,a\nx,#N/A\n", "row 2, column 'a' holds '#N/A'"),
        ("label,a\nx,nan\n", "holds 'nan'"),
        ("label,a\nx,1e39\n", "holds '1e39'"),
        ("label,a\nx,1_0\n", "holds '1_0'"),
        ("label,a\nx,1,5\n", "row 2, column 3 holds '5' but has no header"),
        ('label,a\nx,"1,234"\nx,7\n', "row 2, column 'a': '1,234' is ambiguous"),
        ("label;a\nx;1.234\n", "'1.234' is ambiguous"),
        ("label;a\nx;1,5\nx;1.234\n", "mix points and commas.*row 2.*row 3"),
        ("label,a,Label\nx,1,y\n", "2 columns named 'label'"),
        ("label,a,a\nx,1,2\n", "2 columns named 'a'"),
        ("class,a\nx,1\n", "no column 'label'.*'class'"),
        ('label,a\n"x,1\ny,2\n', "quote"),
        ("label,a\n", "no rows"),
        ("", "no column 'label'"),
    ],
)
def test_ambiguous_text_is_refused_with_its_place(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path / "rows.csv", text)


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
    np.savez(tmp_path / "t.npz", label=LABELS[:2], features=VALUES)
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
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(InputError, match="the limit is 1"):
        read(tmp_path / f"t.{suffix}")
