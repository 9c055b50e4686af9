"""Class files as data sets publish them: which folder is which class, and what is encoded."""

import json
from pathlib import Path

import pytest

from zslbench.data.classes import ClassList
from zslbench.data.formats.class_files import read_classes
from zslbench.errors import InputError
from zslbench.labelling.items import Photos, labelled_photos, labelled_texts, texts_in
from zslbench.labelling.known import read_known
from zslbench.labelling.prompts import read_prompts, wordings

WORDS = ["sea lake", "annual crop", "river"]
CAMEL = ["SeaLake", "AnnualCrop", "River"]
CODES = ["n01440764", "n01443537", "n01484850"]
PATHS = ["/s/sea/lake", "/a/annual_crop", "/r/river"]
SYNSETS = "n01440764 sea lake, water\nn01443537 annual crop, Zea mays\nn01484850 river\n"
PLACES = "/s/sea/lake 0\n/a/annual_crop 1\n/r/river 2\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(name, content):
    text = content if isinstance(content, str) else json.dumps(content)
    Path(name.partition(":")[0]).write_text(text, "utf-8")
    return Path(name)


@pytest.mark.parametrize(
    ("name", "content", "ids", "folders"),
    [
        ("synsets.txt", SYNSETS, CODES, CODES),
        ("synsets.txt", SYNSETS, CODES, WORDS),
        (
            "words.txt",
            "n01440764\tsea lake\nn01443537\tannual crop\nn01484850\triver",
            CODES,
            CODES,
        ),
        (
            "kit.txt",
            "n01440764 1 sea_lake\nn01443537 2 annual_crop\nn01484850 3 river",
            CODES,
            CODES,
        ),
        ("index.json", dict(enumerate(zip(CODES, WORDS, strict=True))), CODES, "012"),
        ("synsets.json", dict(zip(CODES, WORDS, strict=True)), CODES, CODES),
        ("places.txt", PLACES, PATHS, ["s/sea/lake", "a/annual_crop", "r/river"]),
        ("places.txt", PLACES, PATHS, ["sea-lake", "annual_crop", "river"]),
        ("sun.txt", "\n".join(PATHS), PATHS, ["s/sea/lake", "a/annual_crop", "r/river"]),
        ("ucf.txt", "1 SeaLake\r\n2 AnnualCrop\r\n3 River\r\n", CAMEL, CAMEL),
        ("plain.txt", "\n".join(WORDS), WORDS, CAMEL),
        ("label_map.json", {"River": 2, "SeaLake": 0, "AnnualCrop": 1}, CAMEL, CAMEL),
        ("renamed.json", dict(zip("XYZ", WORDS, strict=True)), "XYZ", "XYZ"),
        ("ids.csv", "id,name\nX,sea lake\nY,annual crop\nZ,river\n", "XYZ", "XYZ"),
        ("ids.csv", "Land\n\nname,x,id\nsea lake,a;b,X\nannual crop,,Y\nriver,,Z", "XYZ", "XYZ"),
        ("flowers.json", {"10": WORDS[2], "1": WORDS[0], "2": WORDS[1]}, WORDS, ["1", "02", "10"]),
        ("config.json:id2label", {"id2label": dict(enumerate(WORDS)), "size": 3}, WORDS, WORDS),
        ("sets.json:land", {"pets": ["cat", "dog"], "land": WORDS}, WORDS, WORDS),
        ("set.json", {"land": WORDS}, WORDS, WORDS),
        ("pasted.txt", f"classes = {WORDS}", WORDS, WORDS),
    ],
)
def test_published_layouts(name, content, ids, folders):
    for number, folder in enumerate(folders):
        Path("photos", folder).mkdir(parents=True)
        Path("photos", folder, f"{number}.jpg").touch()
    photos, labels, listed = labelled_photos(Path("photos"), None, written(name, content), True)
    assert listed.labels == tuple(ids)
    assert [text.lower() for [text] in wordings(listed)] == WORDS
    assert labels.tolist() == [int(path.stem) for path in photos.paths]


def test_sentences_and_synonyms():
    def classes(content):
        return read_classes(written("a.json", content), names_only=True).classes

    assert classes({"owl": ["It hoots.", "It hunts."]})[0].descriptions == (
        "It hoots.",
        "It hunts.",
    )
    assert classes({"gull": ["seagull", "mew"], "owl": ["owl"]})[0].names == ("seagull", "mew")
    with pytest.raises(InputError, match=r"ambiguous.*a\.json:pets"):
        classes({"pets": ["cat", "dog"], "land": WORDS})
    with pytest.raises(InputError, match="no text for the class 'owl'"):
        classes({"owl": [], "gull": ["It swims."]})


def test_a_split_file_has_one_name_for_each_number():
    split = {"train": [["a.jpg", 0, "owl"]], "test": [["b.jpg", 0, "gull"]]}
    with pytest.raises(InputError, match=r"calls class 0 '(owl|gull)' and '(owl|gull)'"):
        read_classes(written("a.json", split), names_only=True)


def test_names_that_are_meant_as_they_are_written():
    names = ["YouTube", "red fox", "A320 airliner", "b/w photo", "C++", "1.5 litres"]
    assert wordings(ClassList.of("", names)) == [[name] for name in names]


def test_a_name_that_two_classes_share_matches_neither():
    listed = read_classes(written("a.txt", "n02012849 crane\nn03126707 crane"), names_only=True)
    assert listed.match(["n03126707", "n02012849"], str).tolist() == [1, 0]
    with pytest.raises(InputError, match="'crane' is not one of the classes"):
        listed.match(["crane"], str)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "\ufeffa {c}.\r\n\r\n# mine\nthe {}\n"),
        ("a.txt", "'a {label}.',\n'the {}',\n"),
        ("a.txt", "templates = [\n  'a {}.',\n  'the {}',\n]"),
        ("a.json", ["a {c}.", "the {c}"]),
        ("a.json", {"birds": ["a {c}.", "the {c}"]}),
        ("a.json:birds", {"cars": ["my {c}"], "birds": ["a {c}.", "the {c}"]}),
    ],
)
def test_prompts_from_a_file(name, content):
    assert read_prompts([], written(name, content)) == ["a {}.", "the {}"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", {"cars": ["my {c}"], "birds": ["a {c}"]}, r"cars, birds.*a\.json:cars"),
        ("a.json:bird", {"cars": ["my {c}"], "birds": ["a {c}"]}, "Did you mean 'birds'"),
        ("a.json", {}, "not a list of prompts"),
        ("a.txt", "a {size} {c}", "needs {} where"),
    ],
)
def test_unclear_prompts_are_refused(name, content, message):
    with pytest.raises(InputError, match=message):
        read_prompts([], written(name, content))


@pytest.mark.parametrize(
    "texts", [["hello, text, me", "total"], ["12", "3"], ["a;\tb", "id"], ["sum", "x | text | y"]]
)
def test_no_text_is_taken_for_a_header_or_a_total(texts):
    assert texts_in(written("a.csv", "\n".join(["text", *texts])), "text").texts == texts


@pytest.mark.parametrize("content", ["```csv\ntext\nhello\n```\n", "text,\nhello,\n"])
def test_a_fence_or_a_last_separator_is_no_text(content):
    assert texts_in(written("a.csv", content), "text").texts == ["hello"]


def test_texts_need_ids_of_their_own():
    with pytest.raises(InputError, match="row 3, column 'id' repeats '7'"):
        texts_in(written("a.csv", "id,text\n7,hello\n7,again\n"), "text")


def test_known_labels_of_several_rounds():
    file = written("a.csv", "id,label\n7,Owl\nid,label\na\\bird.jpg,gull\n")
    known = read_known(
        file, Photos(Path(), ["a/bird.jpg", "007"], []), ClassList.of("", ["owl", "gull"])
    )
    assert known == {"007": "owl", "a/bird.jpg": "gull"}


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("a.jpg,owll", "row 2, column 'label'.*Did you mean 'owl'"),
        ("a.jpeg,owl", "row 2, column 'id'.*Did you mean 'a.jpg'"),
        ("b/a.jpg,owl", "not one of the ids"),
        (",owl", "row 2, column 'id' is empty"),
        ("a.jpg,owl\na.jpg,owl\na.jpg,gull", "row 4.*'gull' here, and 'owl' above"),
    ],
)
def test_faults_in_known_labels(lines, message):
    with pytest.raises(InputError, match=message):
        read_known(
            written("a.csv", f"id,label\n{lines}"),
            Photos(Path(), ["a.jpg"], []),
            ClassList.of("", ["owl", "gull"]),
        )


@pytest.mark.parametrize("column", ["text", "Query", "what they wrote"])
def test_known_texts_follow_their_rows_when_the_table_is_sorted(column):
    rows = texts_in(
        written("rows.csv", "Query\nit hoots\n=it dives\nit hoots\nit is grey\n"), "Query"
    )
    lines = f"id,label,{column},note\n0,gull,'=it  dives,ok\n2,owl,it hoots\n1,,gone\n"
    classes = ClassList.of("", ["owl", "gull"])
    assert read_known(written("a.csv", lines), rows, classes) == {"1": "gull", "2": "owl"}
    with pytest.raises(InputError, match=r"row 5.*no row of rows\.csv has the text 'it sings'"):
        read_known(written("a.csv", f"{lines}0,owl,it sings\n"), rows, classes)


@pytest.mark.parametrize("lines", ["id,label\n0,owl", "id,label,text\n1,owl,hoot\n0,owl,"])
def test_known_rows_need_their_texts_unless_the_table_has_ids(lines):
    known, classes = written("a.csv", lines), ClassList.of("", ["owl", "gull"])
    with pytest.raises(InputError, match=r"only a row's number.*give rows\.csv a column `id`"):
        read_known(known, texts_in(written("rows.csv", "text\nhoot\nmew"), "text"), classes)
    rows = texts_in(written("rows.csv", "id,text\n1,hoot\n0,mew"), "text")
    assert read_known(known, rows, classes)["0"] == "owl"


def test_labels_that_differ_only_in_case_are_one_class():
    file = written("a.csv", "text,kind\na,billing\nb,Billing\nc,Billing\nd,cards\ne,")
    _, labels, listed = labelled_texts(file, "text", "kind", None, False)
    assert (listed.labels, labels.tolist()) == (("Billing", "cards"), [0, 0, 0, 1, -1])
