import pytest

from zslbench.report.compare.groups import boards


def variants(records, **options):
    (board,) = boards(records, **options)
    return [(group.entry.variant, len(group.runs)) for group in board.groups]


def test_seeds_are_averaged(run):
    (board,) = boards([run(t1=(60, 70)), run(t1=(70, 90), seed=1)])
    (group,) = board.groups
    assert group.values("t1") == [65, 80]
    assert group.mean("t1", "oracle") == 74.5
    assert group.by_class["zsl"] == {"3": 65, "4": 80}


@pytest.mark.parametrize(
    "change",
    [
        {"split": "val"},
        {"pool": "mixed"},
        {"skew": 10},
        {"present": (1, 4)},
        {"pool_rows": 64},
        {"draws": 2},
        {"offset": 0},
        {"data": {"names_only": True}},
        *[
            {"data": {field: "other"}}
            for field in ("features", "semantics", "features_hash", "semantics_hash", "fingerprint")
        ],
    ],
    ids=str,
)
def test_other_data_or_protocol_makes_another_table(run, change):
    first, second = boards([run(), run(seed=1, **change)])
    assert (first.title(), first.caption()) != (second.title(), second.caption())


def test_other_validation_classes_make_another_table(run):
    def fold(labels, **fields):
        classes = run().classes.model_copy(update={"labels": list(labels)})
        return run(split="val", classes=classes, **fields)

    # A record of format 1 says which they are only through the classes that it scores.
    alike = [fold("12345"), fold("21543", seed=1, validation=["3", "4", "5"])]
    first, second = boards([*alike, fold("34125", seed=2)])
    assert sorted(len(board.groups[0].runs) for board in (first, second)) == [1, 2]
    assert first.caption() != second.caption()
    # On test classes they still steer a method's own search, and calibration.
    assert len(boards([run(validation=["1"]), run(validation=["2"], seed=1)])) == 2
    assert len(boards([run(validation=["1"]), run("older")])) == 1


def test_a_refined_row_is_named_even_alone(run):
    assert boards([run(refine=True)])[0].groups[0].entry.name == "alpha (refined)"


def test_data_sets_with_like_named_features_go_across(run):
    paper = [run(settings={"epochs": 600}, eval_every=120)]
    paper += [run(data={"name": "SUN"}, settings={"epochs": 400}, eval_every=80)]
    (board,) = boards(paper, oracle=True)
    assert board.datasets == ["CUB", "SUN"]
    assert len({group.entry for group in board.groups}) == 1


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"overrides": {"lr": 0.1}}, ["", "lr=0.1"]),
        ({"preset": "paper"}, ["", "preset=paper"]),
        ({"settings": {"epochs": 3}}, ["epochs=2", "epochs=3"]),
        ({"prior_settings": {"k": 3}}, ["", "cpe.k=3"]),
        ({"source_hash": "6" * 16}, ["plugin-source=55555555", "plugin-source=66666666"]),
        ({"device": "cuda"}, ["--device=cpu", "--device=cuda"]),
        ({"refine": True}, ["", "refined"]),
        ({"precision": "bf16"}, ["--precision=bf16", "--precision=fp32"]),
    ],
)
def test_other_settings_make_another_row(run, change, expected):
    assert variants([run(), run(seed=1, **change)]) == [(variant, 1) for variant in expected]


def test_long_values_that_differ_stay_apart(run):
    tables = [{"table": {"a long class name": 0.5, "another": share}} for share in (0.4, 0.5)]
    found = variants([run(overrides=table) for table in tables])
    assert len(found) == 2
    assert all(len(variant) < 20 for variant, _ in found)


def test_settings_of_every_row_go_in_the_caption(run):
    (board,) = boards([run(method, overrides={"pca": 8}) for method in ("alpha", "beta")])
    assert board.caption().endswith("preset fast; pca=8.")
    assert [group.entry.name for group in board.groups] == ["alpha", "beta"]


def test_evaluating_more_often_matters_only_to_the_oracle(run):
    records = [run(), run(seed=1, eval_every=0)]
    assert variants(records) == [("", 2)]
    assert variants(records, oracle=True) == [("--eval-every=0", 1), ("--eval-every=1", 1)]


def test_a_repeated_seed_counts_once_and_the_later_run_wins(run):
    early, late = run(), run(t1=(1, 2, 3), threads=4, finished="2026-02-01T00:00:00Z")
    for records in ([early, late], [late, early, late]):
        assert boards(records)[0].groups[0].runs == [late]
