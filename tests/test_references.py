"""references.bib and CITATION.cff agree with the plugins and the package."""

import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

from zslbench.registry import load_registry

ROOT = Path(__file__).parents[1]
ENTRIES = [
    dict(re.findall(r"^ +(\w+) += \{(.*)\},$", entry, re.M))
    for entry in (ROOT / "references.bib").read_text("utf-8").split("\n@")[1:]
]
REGISTRY = load_registry()
CITATIONS = {
    name: plugin.citation
    for name, plugin in (REGISTRY.methods | REGISTRY.priors).items()
    if plugin.__module__.startswith("zslbench_plugins.")
    if plugin.citation and not plugin.citation.startswith("zslbench's own")
}


def test_the_entries_are_for_the_built_ins_that_have_a_paper():
    assert {name for entry in ENTRIES for name in entry["keywords"].split(", ")} == set(CITATIONS)


@pytest.mark.parametrize("name", CITATIONS)
def test_a_plugins_entries_are_the_papers_that_it_cites(name):
    entries = [entry for entry in ENTRIES if name in entry["keywords"].split(", ")]
    for entry, cited in zip(entries, CITATIONS[name].split("; "), strict=True):
        title = re.sub("[{}]", "", entry["title"]).removesuffix(": A Simple Procedure")
        number = entry.get("note", title).removeprefix("arXiv:")
        assert title.casefold() in cited.casefold() or number in cited
        assert re.findall(r" (20\d\d)\b", cited) in ([], [entry["year"]])


@pytest.mark.skipif(not shutil.which("bibtex"), reason="needs BibTeX")
def test_bibtex_takes_every_entry_without_a_warning(tmp_path):
    shutil.copy(ROOT / "references.bib", tmp_path)
    (tmp_path / "all.aux").write_text("\\citation{*}\n\\bibstyle{plain}\n\\bibdata{references}\n")
    result = subprocess.run(["bibtex", "all"], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0 and "Warning" not in result.stdout, result.stdout
    assert (tmp_path / "all.bbl").read_text("utf-8").count("\\bibitem") == len(ENTRIES)


def test_the_citation_file_has_the_packages_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    assert f"\nversion: {version}\n" in (ROOT / "CITATION.cff").read_text("utf-8")
