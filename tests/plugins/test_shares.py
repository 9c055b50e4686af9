import json

import pytest

from zslbench import InputError
from zslbench.runner import Grid, plan, train

COUNTS = "label,count\n13,4\n14,1\n15,5\n16,0\n"


@pytest.fixture
def planned(tiny_dataset, tmp_path):
    def planned(text=None, name="shares.csv", settings=None):
        if text is not None:
            (tmp_path / name).write_text(text, "utf-8")
            settings = {"shares.table": str(tmp_path / name)}
        grid = Grid(method="anchormix", prior="shares", dataset=tiny_dataset, set=settings)
        return plan(grid)[0]

    return planned


@pytest.mark.parametrize(
    "text",
    [
        COUNTS,
        "\ufeffSurvey\n\n Label ;SHARE\n16;0\n15;0,5\n\n14;0,1\n13.0;0,4\n",
        "name,percent\nSynthetic-13,40\nsynthetic-14,10\nsynthetic-15,50\nsynthetic-16,0\n",
        "label,name,year,count\n13,a,1,4\n14,b,1,1\n15,c,1,5\n16,d,1,0\n",
    ],
)
def test_tables_as_people_save_them(planned, text):
    assert planned(text).initial_shares == pytest.approx([0.4, 0.1, 0.5, 0])


def test_the_content_decides_the_id_and_repeats_the_run(planned, tmp_path):
    run = planned(COUNTS)
    assert planned("label,count\n16,0\n15,5\n14,1\n13,4\n", "other.csv").id == run.id
    assert planned(COUNTS.replace("13,4", "13,3")).id != run.id
    record = train(run).record
    assert record.classes.prior[-4:] == pytest.approx([0.4, 0.1, 0.5, 0])
    assert str(tmp_path) not in record.model_dump_json()
    as_flags = [f"{name}={json.dumps(value)}" for name, value in record.overrides.items()]
    assert planned(settings=record.overrides).id == planned(settings=as_flags).id == run.id


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "needs a table"),
        (COUNTS.replace("16,0\n", ""), "0 rows for '16'"),
        (COUNTS + "zebra,10\n", "'zebra' is not one of the classes"),
        (COUNTS + "13,1\n", "row 6, column 'label' repeats '13'"),
        (COUNTS + "synthetic-13,1\n", "2 rows for '13'"),
        (COUNTS + ",1\n", "is empty"),
        (COUNTS.replace("14,1", "14,-1"), "negative"),
        (COUNTS.replace("14,1", "14,nan"), "finite"),
        ("label,count\n13,0\n14,0\n15,0\n16,0\n", "every share is 0"),
        (COUNTS.removeprefix("label,count\n"), "needs a header"),
        ("label,a,b\n13,1,2\n", "'share' or 'count'"),
    ],
)
def test_a_bad_table_is_refused_before_training(planned, text, cause):
    with pytest.raises(InputError, match=cause):
        planned(text)
