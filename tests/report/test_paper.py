import csv
import json
import random

import pytest

from zslbench.report.compare.choosing import read_names
from zslbench.report.compare.groups import boards
from zslbench.report.formats.latex import to_latex
from zslbench.report.results import Results

SUN = {"name": "SUN", "features": "vit"}
NARROW_PAGE = r"\documentclass[twocolumn]{article}\textwidth16cm\columnsep6mm\textheight22cm"


def tables(*records, select="last", across="dataset", average=False, **options):
    return Results(boards(records), [], select, False, **options).papers(across, average=average)


def shown(table, name="T1"):
    """Each row's cells in the columns of that name, with * for the best and _ for the second."""
    return {
        " ".join(row.labels): [
            cell.text + "*" * cell.bold + "_" * cell.second
            for column, cell in zip(table.columns, row.cells, strict=True)
            if column.name == name
        ]
        for row in table.rows
    }


def test_one_row_spans_data_sets_and_a_note_says_what_differs(run):
    [table] = tables(
        run("a", (60, 70), overrides={"lr": 1}),
        run("a", (50, 50), overrides={"lr": 2}, data=SUN),
        *[run("b", (55, 55), settings={"beta": 1}, seed=seed) for seed in (0, 1)],
        run("b", (80, 80), settings={"beta": 5}, data=SUN),
    )
    assert [(c.group, c.name) for c in table.columns] == [
        (dataset, metric) for dataset in ("CUB", "SUN") for metric in ("T1", "U", "S", "H")
    ]
    assert shown(table) == {"a cpe": ["65.0*", "50.0_"], "b cpe": ["55.0 ± 0.0_", "80.0*"]}
    assert set(table.notes) >= {
        "CUB: features res50, class vectors att.",
        "SUN: features vit, class vectors att.",
        "a + cpe: lr=1 on CUB; lr=2 on SUN.",
        "b + cpe: seeds=2 on CUB; the preset sets beta for each column.",
    }


def test_settings_that_differ_on_one_data_set_stay_rows(run):
    [table] = tables(
        run("a", (60, 60), overrides={"lr": 1}),
        run("a", (50, 50), overrides={"lr": 1, "rounds": 10}),
        run("a", (40, 40), overrides={"lr": 1, "rounds": 2}),
        run("a", (30, 30), overrides={"lr": 2, "rounds": 2}, data=SUN),
        run("a", (20, 20), overrides={"lr": 2}, data=SUN, refine=True),
    )
    assert list(shown(table).items()) == [
        ("a cpe", ["60.0*", "–"]),
        ("a (refined) cpe", ["–", "20.0_"]),
        ("a (rounds=2) cpe", ["40.0", "30.0*"]),
        ("a (rounds=10) cpe", ["50.0_", "–"]),
    ]


@pytest.mark.parametrize(
    "change",
    [
        {"pool": "mixed"},
        {"split": "val"},
        {"skew": 10},
        {"offset": 0},
        {"pool_rows": 9},
        {"data": {**SUN, "names_only": True}},
        {"data": {"features": "vit"}},
        {"data": {"fingerprint": "another"}},
    ],
    ids=str,
)
def test_unlike_tasks_make_another_table(run, change):
    found = tables(run("a"), run("b", **{"data": SUN, **change}))
    assert [len(table.rows) for table in found] == [1, 1]
    assert len({(table.title, *table.notes) for table in found}) == 2


def test_sections_and_ranks(run):
    records = [
        run("oracle", (99, 99), prior="gt"),
        run("near", (70.01, 70)),
        run("best", (70.04, 70)),
        run("last", (10, 10)),
        run("theirs", (60, 60), external=True),
    ]
    [table] = tables(*records)
    assert [name for name, _ in table.sections()] == ["Inductive", "Transductive", "True prior"]
    assert shown(table) == {
        "theirs‡ none": ["60.0_"],
        "best cpe": ["70.0*"],
        "last cpe": ["10.0"],
        "near cpe": ["70.0*"],
        "oracle gt†": ["99.0"],
    }
    assert shown(tables(*records, select="both")[0], "T1 oracle")["theirs‡ none"] == ["–"]


def test_cited_rows_are_flagged_and_not_ranked(cli, saved, run):
    folder = saved(run("a", (9, 9)), run("b", (8, 8)), run("a", skew=2))
    flags = ["table", folder, "--layout", "paper", "--published", "--format"]
    rows = json.loads(cli(*flags, "json").out)
    [theirs] = (r for r in rows if (r["method"], r["prior"]) == ("I-VAEGAN", "gt"))
    assert (theirs["cited"], theirs["oracle_prior"], theirs["CUB_t1"]) == (True, True, 77.2)
    assert not any(row["cited"] for row in rows if "skew" in row["table"])
    cited = [line for line in cli(*flags, "markdown").out.splitlines() if "§ " in line]
    assert len(cited) > 10 and not any("*" in line for line in cited)


@pytest.mark.parametrize("layout", ["leaderboard", "paper"])
@pytest.mark.parametrize("format", ["rich", "markdown", "latex", "csv", "json", "html"])
def test_columns_and_names_in_every_format(cli, saved, run, layout, format):
    folder = saved(run("alpha", seen=(87, 87)), run("alpha", seen=(87, 87), overrides={"lr": 0}))
    flags = ["--columns", "H,t1", "--rename", "alpha=Ours, cpe=Est", "--rename", "lr=0=frozen"]
    result = cli("table", folder, "--layout", layout, "--format", format, *flags)
    assert (result.code, result.err) == (0, "")
    assert all(text in result.out for text in ("Ours", "Est", "frozen", "70.0", "49.9"))
    assert not any(text in result.out for text in ("alpha", "cpe", "87.0", "35.0"))


def test_rows_and_columns_follow_the_order_asked_for(cli, saved, run):
    folder = saved(run("a"), run("b"), run("a", data=SUN))
    flags = "--layout paper --format csv --method b,a --dataset sun,cub --columns h,t1"
    text = cli("table", folder, *flags.split(), "--rename", "CUB==1+1,a=@a").out
    rows = list(csv.DictReader(text.splitlines()))
    assert [row["method"] for row in rows] == ["b", "'@a"]
    assert list(rows[0])[7:15:2] == ["SUN_h", "SUN_t1", "'=1+1_h", "'=1+1_t1"]


def test_a_name_may_hold_commas_and_equals_signs():
    known = ["a", "a=1", "b,c"]
    assert read_names(["a=1=x, y,b,c=k=2"], [], known) == {"a=1": "x, y", "b,c": "k=2"}


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        ("0", 0.0),
        ("0.0", 0.0),
        ("1e-3", 0.001),
        ("False", False),
        ("[1,2]", [1, 2]),
        ("[1, 2]", [1, 2]),
        ("a text too long for a label", "a text too long for a label"),
    ],
)
@pytest.mark.parametrize("layout", ["leaderboard", "paper"])
def test_a_setting_is_renamed_by_its_value_as_set_takes_it(cli, saved, run, typed, value, layout):
    folder = saved(run(overrides={"pull": value}), run(overrides={"pull": 2.0}))
    flags = ["--layout", layout, "--rename", f"alpha=Ours,pull={typed}=no pull, pull=2=strong"]
    rows = json.loads(cli("table", folder, "--format", "json", *flags).out)
    assert {(row["method"], row["variant"]) for row in rows} == {
        ("Ours", "no pull"),
        ("Ours", "strong"),
    }


def test_seeds_are_counted_by_the_figures_that_are_shown(run):
    records = [run(m, seed=seed) for m in "ab" for seed in (0, 1)]
    records += [run("c", last={"t1": 50}), run("c", seed=1)]
    assert "c + cpe: seeds=1 or 2." in tables(*records)[0].notes
    assert "seeds=" not in " ".join(tables(*records, columns=["t1"])[0].notes)
    assert tables(*records[-2:], columns=["h"])[0].caption.endswith("one seed.")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--rename alpha", "OLD=NEW"),
        ("--rename alpah=A", "Did you mean 'alpha'?"),
        ("--rename preset=paper=P", "'preset=paper'"),
        ("--rename alpha=A,bta=B", "Did you mean 'beta'?"),
        ("--rename alpha=beta", "would be called 'beta'"),
        ("--columns t2", "Unknown column 't2'"),
        ("--title Ours", "goes with --layout paper"),
    ],
)
def test_bad_input(cli, saved, run, flags, message):
    result = cli("table", saved(run("alpha"), run("beta")), *flags.split())
    assert (result.code, result.out) == (2, "")
    assert message in result.err


def test_the_latex_fits_a_two_column_page(run, pdflatex):
    rng = random.Random(0)

    def records(methods, datasets, prior="uniform", seeds=2):
        return [
            run(method, [rng.uniform(40, 99)] * 2, prior=prior, data={"name": name}, seed=seed)
            for method in methods
            for name in datasets
            for seed in range(seeds)
        ]

    four = ["AWA1", "AWA2", "CUB", "SUN"]
    long = ["Mahalanobis VAEGAN with a very long name", "W" * 40, "[a]_b&c $5%#{x}\\~^" * 3, "*"]
    cases = [
        records(["I-VAEGAN", "f-CLSWGAN", "Mahalanobis VAEGAN"], four),
        records(long, ["Caltech-UCSD Birds 200, 2011 edition", "M" * 30, "a_b&c", "SUN"]),
        records(long[:2], four, prior="a_very_long_name_of_a_prior", seeds=1),
        records(["eszsl", "ours"], ["CUB"], prior="none", seeds=1),
        records(["a", "b"], [f"set {n}" for n in range(7)]),
        records([f"method {n}" for n in range(45)], four[:3]),
    ]
    texts = [to_latex(tables(*case), paper=f"case {n}") for n, case in enumerate(cases)]
    assert [text.count(r"\begin{table*}") for text in texts] == [1, 1, 1, 0, 2, 2]
    assert r"\label{tab:case-0}" in texts[0]
    pdflatex("".join(texts), NARROW_PAGE)
