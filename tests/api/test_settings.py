import pytest

from zslbench import InputError, TrainingSettings, columns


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
