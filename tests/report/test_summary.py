from zslbench.experiments.leaderboard import summaries
from zslbench.report.compare.groups import all_groups

SUN = {"name": "SUN"}


def test_it_averages_the_shapes_that_all_rows_have_and_then_the_data_sets(run):
    def at(method, t1, **fields):
        return run(method, (t1, t1), **fields)

    records = [
        *(at("a", 60), at("a", 40, skew=10), at("a", 80, data=SUN, tuned_on={"SUN": ""})),
        *(at("b", 70), at("b", 50, skew=10), at("b", 20, data=SUN)),
        # None of these counts.
        *(at("a", 1, pool_rows=9), at("a", 1, offset=0), at("a", 1, shots=1), at("c", 99)),
        *(at("a", 99, prior="gt"), at("a", 99, prior="gt", data=SUN)),
    ]
    table, _ = summaries(all_groups(records, False), tuned_on={"CUB"})
    assert [column.group for column in table.columns] == ["CUB (tuned)", "SUN", "Average"]
    assert {row.labels[0]: [cell.text + cell.mark for cell in row.cells] for row in table.rows} == {
        "a": ["50.0", "80.0◊", "65.0◊"],
        "b": ["60.0", "20.0", "40.0"],
    }
    assert [cell.bold for cell in table.rows[0].cells] == [False, True, True]
    assert "CUB: whole pool; skew 10." in table.notes


def test_a_figure_by_shots_needs_every_data_set(run):
    def at(method, t1, shots, **fields):
        return run(method, (t1, t1), shots=shots, **fields)

    records = [
        *(at("a", 60, 0), at("a", 40, 0, data=SUN), at("a", 80, 4), at("a", 60, 4, data=SUN)),
        *(at("b", 10, 0), at("b", 90, 4), at("b", 70, 4, data=SUN)),
        *(at("no shots", 99, 0), at("no shots", 99, 0, data=SUN)),
    ]
    _, table = summaries(all_groups(records, False))
    figures = {row.labels[0].rstrip("¶"): [c.value for c in row.cells] for row in table.rows}
    assert figures == {"a": [50, 70], "b": [None, 80]}
