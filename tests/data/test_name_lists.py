import json

import pandas as pd
import pytest

from zslbench.data.formats.class_files import read_classes
from zslbench.errors import InputError
from zslbench.labelling.prompts import wordings

NAMES = ["label maker", "red fox", "sum"]


def names_in(path, text=None):
    if text is not None:
        path.write_bytes(text.encode())
    return list(read_classes(path, names_only=True).labels)


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        (".txt", "\ufefflabel maker \r\n\r\nred\xa0fox\r\nsum"),
        (".txt", "label maker, red fox, sum\n"),
        (".txt", "My classes:\n1. label maker\n2. red fox\n3. sum\n"),
        (".txt", "5\tlabel maker\n12\tred fox\n18\tsum\n"),
        (".txt", '"label maker",\n"red fox",\n"sum"\n'),
        (".txt", "{0: 'label maker',\n 1: 'red fox',\n 2: 'sum'}"),
        (".md", "# Things\n```\n- label maker\n- red fox\n- sum\n```\n"),
        (".json", '["label maker", "red fox", "sum"]'),
        (".csv", '"label maker",\nred fox,\nsum,\n,\n'),
        (".csv", "sep=;\n1;label maker\n2;red fox\n3;sum\n"),
        (".txt", '"1" "label maker"\n"2" "red fox"\n"3" "sum"\n'),
        (".csv", "Class name\nlabel maker\nred fox\nsum\n"),
        (".csv", "topic\nlabel maker\nred fox\nsum\n"),
        (".csv", "no,thing\n1,label maker\n2,red fox\n3,sum\n"),
        (".csv", "Things\n\nCategory\nlabel maker\nred fox\nsum\n"),
        (".md", "Things\n======\nlabel maker\nred fox\nsum\n"),
        (".txt", "Things to find\n- label maker\n- red fox\n- sum\n"),
        (".csv", "class,split\nlabel maker,seen\nred fox,seen\nsum,unseen\n"),
        (".csv", "id;name\n1;label maker\n2;red fox\n3;sum\n"),
        (".csv", "Things\n\nlabel\nlabel maker\nred fox\nsum\n"),
        (".txt", 'label a b\n"label maker" 1 0\n"red fox" 0 1\nsum 1 1\n'),
    ],
)
def test_lists_as_people_save_them(tmp_path, suffix, text):
    assert names_in(tmp_path / f"names{suffix}", text) == NAMES


@pytest.mark.parametrize("suffix", [".json", ".txt"])
def test_json_escapes_are_read_as_json(tmp_path, suffix):
    text = json.dumps(["owl 🦉", "gull/tern"]).replace("/", r"\/")
    assert names_in(tmp_path / f"names{suffix}", text) == ["owl 🦉", "gull/tern"]


def test_a_column_of_a_workbook(tmp_path):
    with pd.ExcelWriter(tmp_path / "names.xlsx") as file:
        pd.Series(["Exported today"]).to_excel(file, sheet_name="Read me")
        pd.Series(NAMES).to_excel(file, header=False, index=False, startcol=1)
    assert names_in(tmp_path / "names.xlsx") == NAMES


@pytest.mark.parametrize(
    "names",
    [
        ["tag", "label", "tench, Tinca tinca"],
        ["2 door sedan", "4 door van"],
        ["C#", "7"],
        ["red fox", "owl", "gull"],
        ["first class", "second class", "standing"],
        ["Refund_not_showing_up", "age_limit", "card_arrival"],
    ],
)
def test_names_that_only_look_like_something_else(tmp_path, names):
    assert names_in(tmp_path / "names.txt", "\n".join(names)) == names


@pytest.mark.parametrize(
    ("suffix", "text", "message"),
    [
        (".txt", "2 owl\n1 gull\n3 wren\n", "order is ambiguous"),
        (".txt", "Birds\n\nowl\ngull\nwren\n", "may be a heading or a class"),
        (".csv", "Complaint type\nlate\nlost\n", "may be a heading or a class"),
        (".csv", "owl,seen\ngull,unseen\n", "no column 'label'"),
        (".json", '{"classes": 3}', "not a list of names"),
        (".json", r'["owl \ud83e", "gull"]', "not valid JSON"),
        (".txt", r"{\rtf1\ansi owl}", "rich text"),
    ],
)
def test_an_ambiguous_list_is_refused(tmp_path, suffix, text, message):
    with pytest.raises(InputError, match=message):
        names_in(tmp_path / f"names{suffix}", text)


@pytest.mark.parametrize(
    "text",
    [
        "Animals\ncat\ndog",
        "SEABIRDS\nPuffin\nGull",
        "Bird species\nPuffin\nGull",
        "list of birds\npuffin\ngull",
        "what people ask\ncard_arrival\nrefund",
        "birds\n1 puffin\n2 gull",
        "Birds\n001.Puffin\n002.Gull",
        "fish\nn01440764 tench\nn01443537 goldfish",
        "Birds\nName\nPuffin\nGull",
    ],
)
def test_a_title_directly_above_a_list_is_refused(tmp_path, text):
    with pytest.raises(InputError, match="may be a heading or a class"):
        names_in(tmp_path / "names.txt", text)
    assert names_in(tmp_path / "names.txt", f"label\n{text}") == text.split("\n")


def test_a_literal_has_no_title(tmp_path):
    assert names_in(tmp_path / "a.json", '["Name", "age", "town"]') == ["Name", "age", "town"]


def test_label_reads_names_that_differ_only_in_case_as_one_class(tmp_path):
    (path := tmp_path / "names.txt").write_text("grey owl\nGrey Owl\na\nA\n")
    listed = read_classes(path, names_only=True, merge_repeats=True)
    assert listed.labels == ("grey owl", "a", "A")


def test_a_first_line_that_is_the_files_name_may_be_its_header(tmp_path):
    with pytest.raises(InputError, match="may be a heading or a class"):
        names_in(tmp_path / "birds.csv", "bird\nowl\ngull\n")
    assert names_in(tmp_path / "birds.csv", "label\nbird\nowl\n") == ["bird", "owl"]


def test_a_table_of_names_and_descriptions(tmp_path):
    (path := tmp_path / "classes.csv").write_text("name,description\nowl,It hoots.\ngull,It swims.")
    for names_only in (True, False):
        listed = read_classes(path, names_only=names_only, with_vectors=not names_only)
        assert (listed.labels, wordings(listed)) == (
            ("owl", "gull"),
            [("It hoots.",), ("It swims.",)],
        )


def test_names_beside_numeric_labels_are_what_is_encoded(tmp_path):
    (path := tmp_path / "classes.csv").write_text("label,name\n0,card arrival\n1,change pin\n")
    listed = read_classes(path, names_only=True)
    assert (listed.labels, wordings(listed)) == (("0", "1"), [["card arrival"], ["change pin"]])
