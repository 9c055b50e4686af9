import pytest

from zslbench import InputError, TrainingSettings, columns, setting
from zslbench.api.settings import Plugin


def test_columns_borrow_from_the_nearest_data_set():
    table = columns("AWA1 CUB", epochs=(1, 2))
    epochs = {name: column["epochs"] for name, column in table.items()}
    assert epochs == {"AWA1": 1, "AWA2": 1, "APY": 1, "CUB": 2, "other": 2}


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"epoch": "3"}, "Did you mean 'epochs'"),
        ({"epochs": "0"}, "epochs=0: Input should be greater"),
        ({"epochs": "1.5"}, "epochs=1.5: Input should be a valid integer"),
    ],
)
def test_bad_settings_name_the_cause(values, message):
    with pytest.raises(InputError, match=message):
        TrainingSettings.parse(values)


def test_a_subclasss_own_default_wins_over_inherited_presets():
    class Base(Plugin):
        class Settings(TrainingSettings):
            beta: float = setting(1.0, "A weight")

        paper = columns("CUB", beta=[10], epochs=[7])
        fast = {"beta": 20}

    class Mine(Base):
        class Settings(Base.Settings):
            beta: float = setting(0.0, "A weight")

    class Tuned(Mine):
        fast = {"beta": 5}

    for dataset in ("CUB", None):
        for preset in ("paper", "fast"):
            assert Mine.resolve(preset, dataset) == Mine.Settings(beta=0, epochs=7)
    assert [each.resolve("fast").beta for each in (Base, Tuned)] == [20, 5]
    assert (Tuned.resolve("paper").beta, Mine.resolve("fast", None, {"beta": 3}).beta) == (0, 3)


def test_text_may_spell_a_list_or_none():
    class Own(TrainingSettings):
        sizes: list[int] = setting([1], "Widths")
        limit: int | None = setting(1, "A limit")
        note: str = setting("", "Text")

    given = Own.parse({"sizes": "[2, 3]", "limit": "null", "note": "[4]"})
    assert (given.sizes, given.limit, given.note) == ([2, 3], None, "[4]")
    with pytest.raises(InputError, match=r"sizes=\[2: Input should be a valid list"):
        Own.parse({"sizes": "[2"})
