"""Choosing rows, and the layouts of the papers' tables."""

import json
import re
import shlex
from pathlib import Path
from statistics import stdev

import pytest

SUN = {"name": "SUN"}


@pytest.fixture
def table(cli, saved):
    def call(records, *flags, format="json"):
        result = cli("table", saved(*records), *flags, "--format", format)
        if result.code:
            return result.err
        return json.loads(result.out) if format == "json" else result.out

    return call


def lines(markdown):
    rows = [line for line in markdown.splitlines() if line.startswith("| ")]
    return [" ".join(line.replace("|", " ").split()) for line in rows]


@pytest.mark.parametrize(
    ("typed", "kept"),
    [
        ("a", [1, 2, 3, 4]),
        ("Ours", [2]),
        ("ours, b", [2, 5]),
        ("a+gt", [4]),
        ("a+cpe@on=no", [3]),
        ("a@sizes=[1,2],No, thanks", [2, 3]),
    ],
)
def test_rows_are_chosen_by_name_prior_or_setting(table, cli, saved, run, tmp_path, typed, kept):
    ours = {"overrides": {"sizes": [1, 2]}}
    records = [
        run("a", (1, 1)),
        *(run("a", (2, 2), name="Ours", **ours), run("a", (2, 2), seed=1, **ours)),
        run("a", (3, 3), name="No, thanks", overrides={"on": False}),
        run("a", (4, 4), prior="gt"),
        run("b", (5, 5)),
    ]
    rows = table(records, "--method", typed)
    assert sorted((row["t1"], row["n"]) for row in rows) == [(t1, 1 + (t1 == 2)) for t1 in kept]
    pack = tmp_path / "records.jsonl"
    assert cli("pack", saved(*records), "--method", typed, "--out", pack).code == 0
    assert json.loads(cli("table", pack, "--format", "json").out) == rows


def test_each_prior_is_a_block_that_is_ranked_on_its_own(table, run):
    figures = {"gt": (90, 95), "cpe": (80, 70), "uniform": (50, 60)}
    records = [
        run(method, (t1, t1), prior=prior)
        for prior, both in figures.items()
        for method, t1 in zip("ab", both, strict=True)
    ]
    flags = "--group-by prior --prior uniform,gt,cpe --columns t1 --rename uniform=even"
    text = table(records, *flags.split(), format="markdown")
    assert lines(text)[1:] == [
        *("*Prior: even*", "a *50.0*", "b **60.0**"),
        *("*Prior: cpe*", "a **80.0**", "b *70.0*"),
        *("*Prior: gt†*", "a *90.0*", "b **95.0**"),
    ]
    assert "not ranked" not in text


def test_an_ablation_has_a_tick_for_each_part(table, run, pdflatex):
    def arm(t1, data=(), **changes):
        settings = {"pfa": True, "pull": 0.5, "lr": 1, **changes}
        return run("a", (t1, t1), data=data, overrides=changes, settings=settings)

    records = [arm(80), arm(70, pull=0), arm(75, pull=0.1), arm(60, SUN, pull=0)]
    records += [arm(50, SUN, pfa=False, pull=0), run("b", (9, 9))]
    flags = ["--layout", "ablation", "--columns", "t1", "--rename", "pfa=PFA"]
    assert lines(table(records, *flags, format="markdown")) == [
        "Method PFA pull Prior CUB T1 SUN T1",
        "a × × cpe – *50.0*",
        "b × × cpe 9.0 –",
        "a ✓ × cpe 70.0 **60.0**",
        "a ✓ ✓ cpe **80.0** –",
        "a (pull=0.1) ✓ ✓ cpe *75.0* –",
    ]
    assert [row["with_PFA"] for row in table(records, *flags)] == [False] * 2 + [True] * 3
    pdflatex(table(records, *flags, format="latex"))
    assert "no row switches a part off" in table(records[:1], "--layout", "ablation")


def test_a_part_that_is_off_on_another_data_set_is_another_row(table, run):
    records = [run(settings={"on": True}), run(data=SUN, overrides={"on": False})]
    rows = table(records, "--layout", "ablation", "--average")
    assert [(row["with_on"], row["Average_t1"]) for row in rows] == [(False, None), (True, None)]


@pytest.mark.parametrize("key", ["semantics", "name"])
def test_splits_stand_side_by_side_with_their_mean_and_spread(table, run, key):
    def on(split, t1, **data):
        data = {"name": "own", key: split, "fingerprint": split, "features_hash": "rows", **data}
        return run("a", (t1, t1), data=data)

    records = [on("s2", 60), on("s10", 80), on("s1", 40)]
    others = [on("s1", 1, semantics="words"), on("s3", 2, features_hash="other rows")]
    rows = table(records + others, "--across", "split", "--average", "--columns", "t1")
    assert sorted(row["Average_t1"] for row in rows) == [1, 2, 60]
    [row] = table(records, "--across", "split", "--average", "--columns", "t1")
    assert [k for k in row if k.endswith("_t1")] == ["s1_t1", "s2_t1", "s10_t1", "Average_t1"]
    assert row["Average_t1_std"] == stdev([40, 60, 80])


def test_features_and_class_vectors_on_one_split_stand_side_by_side(table, run):
    def on(name, features, semantics, t1, split="one"):
        data = {"name": name, "features": features, "semantics": semantics, "fingerprint": split}
        return run("a", (t1, t1), data=data)

    records = [on("CUB", "res50", "att", 1), on("CUB", "res50", "bert", 2)]
    records += [on("CUB-vit", "vit", "att", 3), on("FLO", "vit", "bert", 4, split="other")]
    birds, flowers = table(records, "--across", "inputs", "--columns", "t1")
    assert [birds[f"{name}_t1"] for name in ("res50, att", "res50, bert", "vit, att")] == [1, 2, 3]
    assert (birds["vit, bert_t1"], flowers["vit, bert_t1"]) == (None, 4)
    assert "cannot cite" in table(records, "--across", "inputs", "--published")


@pytest.mark.parametrize(("answer", "method"), [("yes", "a"), ("no", "b")])
def test_calibrated_runs_or_the_others_can_be_chosen(table, run, answer, method):
    [row] = table([run("a", offset=0), run("b")], "--calibrated", answer)
    assert row["method"] == method


def test_a_table_cites_one_paper_and_each_of_its_rows_once(table, run):
    for method, paper in (("mine", "I-VAEGAN"), ("mahalanobis", "Mahalanobis VAEGAN")):
        records = [run(method, offset=0)]
        text = table(records, "--layout", "paper", "--published", format="markdown")
        assert set(re.findall("cited from the (.+) paper", text)) == {paper}
        assert text.count("LisGAN§") == 1


@pytest.fixture
def cite(table, run, tmp_path):
    def call(text, *flags):
        (tmp_path / "cited.csv").write_text(text, "utf-8-sig")
        return table([run("a"), run("b")], "--cite", tmp_path / "cited.csv", *flags)

    return call


def test_a_users_own_figures_are_cited_in_place_of_a_papers(cite):
    text = "Method;Dataset;T1;H;Prior\nNewNet;cub;88.5;-;gt\nLisGAN;CUB;1;2;\n"
    rows = cite(text, "--layout", "paper", "--method", "a")
    assert [(r["method"], r["cited"], r["oracle_prior"], r["CUB_t1"]) for r in rows] == [
        ("a", False, False, 70),
        ("LisGAN", True, False, 1),
        ("NewNet", True, True, 88.5),
    ]
    rows = cite(text, "--layout", "paper", "--published")
    assert [row["CUB_h"] for row in rows if row["method"] == "LisGAN"] == [2]
    assert [(r["t1"], r["source"]) for r in cite(text) if r["cited"]] == [
        (88.5, "cited"),
        (1, "cited"),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("method,t1\nX,1", "dataset"),
        ("method,dataset,top1\nX,CUB,1", "'top1'"),
        ("method,dataset,note\nX,CUB,soon", "has no figure"),
        ("method,dataset,t1\nX,CUB,about 7", "row 2, column 't1'"),
        ("method,dataset,t1\nX,CUB,772", "not a percentage"),
        ("method,dataset,t1\nX,CUB,1\nX,CUB,2", "row 3, column 't1': an earlier row"),
        ("method,dataset,t1,setting\nX,CUB,1,both", "column 'setting'"),
    ],
)
def test_a_faulty_file_of_cited_figures_is_refused(cite, text, message):
    assert message in cite(text)


def test_the_manuals_commands_run(cli, saved, run, tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/tables.md").read_text("utf-8")
    arms = [{}, {"prior": "uniform"}, {"overrides": {"ver": False}, "prior": "gt"}]
    records = [run("ivaegan", **{"settings": {"ver": True}, **arm}) for arm in arms]
    saved(*records, run("eszsl", prior="none")).rename(tmp_path / "results")
    (tmp_path / "cited.csv").write_text("method,dataset,t1\nNewNet,CUB,80.1\n")
    monkeypatch.chdir(tmp_path)
    for command in re.findall(r"^zslbench ((?:table|compare).*)", page, re.M):
        result = cli(*shlex.split(command, comments=True))
        assert result.code == 0, (command, result.err)
    assert "NewNet" in result.out
