import pytest

from zslbench.report.compare.groups import boards
from zslbench.report.tables.leaderboard import leaderboard


def column(table, name):
    at = [column.name for column in table.columns].index(name)
    return {" ".join(row.labels): row.cells[at] for row in table.rows}


def test_the_true_prior_sits_apart_and_never_takes_the_bold(run):
    records = [run("a", (90, 95), prior="gt"), run("b", (60, 70)), run("c", (50, 50), prior="none")]
    tzsl, _ = leaderboard(boards(records)[0], "last")
    assert [row.section for row in tzsl.rows] == ["Inductive", "Transductive", "True prior"]
    assert list(column(tzsl, "T1")) == ["c none", "b cpe", "a gt†"]
    for name in ("T1", "PB"):
        assert [label for label, cell in column(tzsl, name).items() if cell.bold] == ["b cpe"]


def test_ties_are_marked_on_last_figures_only(run):
    records = [run("a", (60, 70, 80)), run("b", (58, 66, 74)), run("c", (10, 21, 30))]
    (board,) = boards(records)
    tzsl, tgzsl = leaderboard(board, "both")
    assert [cell.mark for cell in column(tzsl, "T1").values()] == ["", "≈", ""]
    assert [cell.mark for cell in column(tgzsl, "H").values()] == ["", "≈", ""]
    assert [cell.text for cell in column(tzsl, "T1 oracle").values()] == ["72.0", "68.0", "22.3"]
    assert not any(cell.mark for cell in column(leaderboard(board, "oracle")[0], "T1").values())


def test_each_data_set_has_its_own_best_and_n(run):
    sun = {"name": "SUN"}
    records = [run("a", (80, 80)), run("a", (70, 70), seed=1), run("b", (50, 50), data=sun)]
    tzsl, _ = leaderboard(boards(records)[0], "last")
    assert [[cell.text + "*" * cell.bold for cell in row.cells] for row in tzsl.rows] == [
        ["75.0 ± 7.1*", "1.50 ± 0.00*", "2", "–", "–", "–"],
        ["–", "–", "–", "50.0*", "1.50*", "1"],
    ]


def test_tables_say_what_they_rest_on(run):
    def notes(*records):
        return " ".join(leaderboard(boards(records)[0], "last")[0].notes)

    for table in leaderboard(boards([run()])[0], "oracle"):
        for fact in ("Features res50", "class vectors att", "preset fast", "Selection: oracle"):
            assert fact in table.caption
    assert "not the papers' ResNet-101" in notes(run())
    assert "ResNet-101" not in notes(run(data={"features": "res101"}))
    assert "synthetic" in notes(run(data={"synthetic": True}))
    assert "same seeds" in notes(run("a", skew=3), run("b", skew=3, seed=1))
    assert "same seeds" not in notes(run("a", skew=3), run("b", skew=3))


@pytest.mark.parametrize(
    ("change", "title", "columns"),
    [
        ({}, "(res50, att)", ["T1 PB n", "U S H n"]),
        ({"offset": 0.5}, "calibrated", ["T1 PB n", "U S H AUSUC n"]),
        ({"data": {"names_only": True}}, "names only", ["T1 ACC PB n"]),
        ({"present": (3, 3)}, ", 3 classes present", ["T1 ACC PB n", "U S H n"]),
        ({"pool_rows": 64, "draws": 5}, "64 unseen rows, 5 draws", ["T1 ACC PB n", "U S H n"]),
    ],
)
def test_the_task_decides_the_title_and_the_columns(run, change, title, columns):
    tables = leaderboard(boards([run(also={"acc": 50, "ausuc": 40}, **change)])[0], "last")
    assert [" ".join(column.name for column in table.columns) for table in tables] == columns
    assert all(table.title.endswith(title) for table in tables)


def test_a_generator_that_collapsed_under_any_seed_gets_a_note(run):
    records = [run("a", spread=0.03), run("a", spread=0.9, seed=1), run("b", spread=0.2), run("c")]
    for table in leaderboard(boards(records)[0], "last"):
        [note] = (note for note in table.notes if "collapsed" in note)
        assert "of a with prior cpe" in note and "3.0%" in note


def test_external_rows_are_marked_and_ranked_but_have_no_oracle_figure(run):
    theirs = [run("a", (90, 95), external=True, seed=n) for n in (0, 1)]
    (board,) = boards([run("a", prior="none", overrides={"lr": 1}), *theirs])
    tzsl, _ = leaderboard(board, "both")
    assert {label: cell.bold for label, cell in column(tzsl, "T1").items()} == {
        "a none": False,
        "a‡ none": True,
    }
    assert [column(tzsl, name)["a‡ none"].text for name in ("T1 oracle", "n")] == ["–", "2"]
    assert "preset fast; lr=1." in tzsl.caption and "‡ External" in " ".join(tzsl.notes)
    assert "preset" not in boards(theirs)[0].caption()


def test_runs_without_labelled_test_rows(run):
    (tzsl,) = leaderboard(boards([run("a", last={}), run("b", last={})])[0], "last")
    assert [cell.text for cell in tzsl.rows[0].cells] == ["–", "–", "0"]


def test_n_counts_the_runs_behind_the_figures(run):
    records = [run("a", last={"t1": 50}), run("a", seed=1), run("b", last={"t1": 40})]
    tzsl, tgzsl = leaderboard(boards(records)[0], "last")
    assert [cell.text for cell in column(tgzsl, "n").values()] == ["1", "0"]
    assert column(tzsl, "n")["a cpe"].text == "1 or 2"  # PB in one run, and T1 in both
    [table] = leaderboard(boards(records)[0], "last", ["t1"])
    assert column(table, "n")["a cpe"].text == "2"


@pytest.mark.parametrize(
    ("fields", "subject"),
    [
        ({"method": "anchormix"}, "method anchormix were chosen on whu-clip-rn50"),
        ({"prior": "anchor"}, "prior anchor were chosen on whu-clip-rn50"),
        (
            {"method": "anchormix", "data": {"name": "birds", "features_hash": "24fc9dcec9c79d82"}},
            "method anchormix were chosen on birds",
        ),
        ({"method": "anchormix", "data": {"name": "another"}}, None),
        ({"method": "anchormix", "external": True}, None),
        ({"method": "stata"}, None),
    ],
)
def test_a_row_scored_where_its_constants_were_chosen_says_so(run, fields, subject):
    record = run(**{"data": {"name": "whu-clip-rn50"}, **fields})
    notes = leaderboard(boards([record])[0], "last")[0].notes
    expected = f"◊ The constants of the {subject}, so its figures there are optimistic."
    assert [note for note in notes if "constants" in note] == ([expected] if subject else [])
