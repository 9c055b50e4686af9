"""The contact sheet, from a first `label` to a second with its download."""

import base64
import io
import re
from pathlib import Path

import pandas as pd
import pytest

from zslbench.labelling import sheet

Image = pytest.importorskip("PIL.Image")

ODD_CLASS = '=<b>owl</b> "x" </script>'


def opened(visit, **size):
    return visit(Path("sheet.html").resolve().as_uri(), **size)


def enlarge(page, id_):
    page.locator("figure", has=page.get_by_text(id_, exact=True)).first.locator("button").dblclick()


def download(page):
    with page.expect_download() as started:
        page.click("#download")
    assert started.value.suggested_filename == "known.csv"
    started.value.save_as("known.csv")
    return pd.read_csv("known.csv", dtype=str, keep_default_na=False).to_numpy().tolist()


def test_photos_are_corrected_in_two_rounds(label, visit):
    Path("classes.txt").write_text(f"blue jay\n{ODD_CLASS}\n")
    odd = "@a'&b, é.png"
    Image.new("RGB", (1600, 1200), "blue").save(Path("photos", odd))
    first = label("--sheet", "sheet.html").table.label
    wrong = first[f"'{odd}"]
    right = ODD_CLASS if wrong == "blue jay" else "blue jay"
    written = {ODD_CLASS: f"'{ODD_CLASS}", "blue jay": "blue jay"}

    page = opened(visit, width=390)
    assert page.is_disabled("#download") and page.locator("figcaption b b, h2 b").count() == 0
    enlarge(page, odd)
    assert page.evaluate("document.querySelector('dialog img').naturalWidth") == 800
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    page.select_option("select", right)
    page.keyboard.press("Escape")
    assert page.locator("figure:has(:focus) mark").inner_text() == f"✓ {right}"
    enlarge(page, "owl/1.png")  # only looked at, so its guess stays out of the file
    page.click("#close")
    assert download(page) == [[f"'{odd}", written[right]]]

    second = label("--known", "known.csv", "--sheet", "sheet.html").table
    assert tuple(second.loc[f"'{odd}", ["label", "confidence"]]) == (written[right], 1)
    page = opened(visit)
    assert "1 of them known" in page.inner_text("h1") and odd not in page.inner_text("body")
    page.click("#check button")
    confirmed = page.inner_text("#name")
    page.click("#confirm")
    assert page.inner_text("#name") != confirmed
    page.click("#skip")
    page.click("#close")
    assert download(page) == [[f"'{odd}", written[right]], [confirmed, second.label[confirmed]]]
    third = label("--known", "known.csv", "--sheet", "sheet.html")
    assert third.code == 0 and "2 of them known" in Path("sheet.html").read_text("utf-8")


def test_a_text_is_shown_whole_and_goes_into_the_file(label, visit):
    texts = ['=an "owl",\n<i>at night</i> ' + "hoot " * 80 + "end", "a jay", "a bird"]
    pd.DataFrame({"query": texts}).to_csv("rows.csv", index=False)
    flags = ("--text-column", "query", "--sheet", "sheet.html")
    assert label(*flags, folder="rows.csv").code == 0
    page = opened(visit)
    enlarge(page, "0")
    assert page.text_content("blockquote").split() == texts[0].split()
    page.select_option("select", "owl")
    page.click("#close")
    [[id_, name, text]] = download(page)
    assert (id_, name, text.split()) == ("0", "owl", f"'{texts[0]}".split())
    pd.DataFrame({"query": texts[::-1]}).to_csv("rows.csv", index=False)
    again = label(*flags, "--known", "known.csv", folder="rows.csv").table
    assert tuple(again.loc[2, ["label", "confidence"]]) == ("owl", 1)


def test_many_photos_are_enlarged_less_and_take_no_metadata_along(label, monkeypatch):
    for number in range(3):
        photo = Image.new("RGB", (1000, 1000), (0, 0, 80 * number))
        photo.save(f"photos/large{number}.jpg", comment="at home")
    monkeypatch.setattr(sheet, "worth_checking", lambda labels: [])
    monkeypatch.setattr(sheet, "MOST_PIXELS", 8 * 300**2)
    label("--sheet", "sheet.html")
    found = re.findall('data:image/jpeg;base64,(.+?)"', Path("sheet.html").read_text("utf-8"))
    files = [base64.b64decode(text) for text in found]
    assert {Image.open(io.BytesIO(file)).width for file in files} == {20, 240, 300}
    assert not any(b"at home" in file for file in files)
