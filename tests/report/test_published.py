import pytest

from zslbench.registry import load_registry
from zslbench.report.compare.groups import boards, bucket
from zslbench.report.compare.published import cited_figures, counterpart
from zslbench.report.tables.cited import against_cited, cited_tables

RES101 = {"features": "res101"}


@pytest.mark.parametrize(
    ("method", "fields", "metric", "expected"),
    [
        ("ivaegan", {}, "t1", 74.5),
        ("ivaegan", {}, "h", 70.5),
        ("ivaegan", {"prior": "gt"}, "t1", 77.2),
        ("ivaegan", {"overrides": {"ver": False}}, "t1", 74.3),
        ("ivaegan", {"overrides": {"ver": False, "pfa": False}}, "t1", 74.0),
        ("ivaegan", {"overrides": {"pfa": False}}, "t1", None),
        ("ivaegan", {"prior": "bbse"}, "t1", None),
        ("ivaegan", {"skew": 10}, "t1", None),
        ("ivaegan", {"pool": "mixed"}, "t1", None),
        ("ivaegan", {"split": "val"}, "t1", None),
        ("ivaegan", {"data": {"features": "res50"}}, "t1", None),
        ("ivaegan", {"data": {**RES101, "dimensions": 2048}}, "t1", 74.5),
        ("ivaegan", {"data": {**RES101, "dimensions": 512}}, "t1", None),
        ("ivaegan", {"data": {**RES101, "semantics": "sent"}}, "t1", None),
        ("ivaegan", {"data": {**RES101, "fingerprint": "0" * 12}}, "t1", None),
        ("bivaegan", {"prior": "gt", "overrides": {"du_prior": "cpe"}}, "t1", 72.8),
        ("bivaegan", {"overrides": {"ver": True}}, "t1", None),
        ("bivaegan", {}, "pb", None),  # misprinted
        ("fvaegan", {"prior": "uniform"}, "t1", 72.1),
        ("fvaegan", {"prior": "none"}, "t1", None),
        ("fclswgan", {"prior": "none"}, "t1", 58.1),
        ("fclswgan", {"prior": "none"}, "h", None),  # another method's figures
        ("mahalanobis", {"prior": "none", "data": {**RES101, "semantics": "bert"}}, "h", None),
    ],
)
def test_only_the_same_experiment_is_compared(run, method, fields, metric, expected):
    line = counterpart(run(method, **{"data": RES101, **fields}), metric)
    assert (line and line.value(metric)) == expected


def test_the_difference_is_of_the_oracle_figure(run):
    tzsl, _ = against_cited(boards([run("ivaegan", (60, 70, 80), data=RES101)])[0])
    assert [cell.text for cell in tzsl.rows[0].cells] == ["72.0", "74.5", "−2.5", "1"]
    assert "only oracle figures are comparable" in " ".join(tzsl.notes)


def test_lines_that_share_a_cell_agree():
    def experiment(c):
        return c.source, c.method, c.variant, c.setting, c.prior, c.features, c.semantics, c.dataset

    for lines in bucket(cited_figures(), experiment).values():
        for metric in ("t1", "u", "s", "h", "pb"):
            assert len({line.value(metric) for line in lines} - {None}) <= 1, lines


def test_the_file_names_real_plugins_and_settings():
    registry = load_registry()
    for line in cited_figures():
        if line.plugin:
            overrides = dict(pair.split("=") for pair in line.overrides.split())
            registry.method(line.plugin).resolve(overrides=overrides)
        if line.prior not in ("", "none"):
            assert registry.prior(line.prior).oracle == line.oracle_prior


def test_cited_tables_rank_nothing_and_mark_doubts():
    tables = cited_tables([line for line in cited_figures() if line.dataset == "CUB"])
    assert all("cited" in table.title for table in tables)
    assert not any(cell.bold for table in tables for row in table.rows for cell in row.cells)
    (row,) = [row for row in tables[0].rows if row.labels == ("Bi-VAEGAN", "cpe")]
    assert [cell.text + cell.mark for cell in row.cells] == ["74.0", "4.6?"]
