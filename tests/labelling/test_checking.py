import numpy as np
import pandas as pd

from zslbench.labelling.labelling import Labels
from zslbench.labelling.sheet import worth_checking


def test_each_group_of_doubtful_rows_is_checked_once_and_the_most_doubtful_first():
    groups = np.arange(300) // 10
    features = np.eye(30)[groups] + 0.001 * np.random.default_rng(0).normal(size=(300, 30))
    confidence = np.where(groups < 25, 0.5 + groups / 100, 1)
    table = pd.DataFrame({"id": list(map(str, range(300))), "confidence": confidence})
    known = dict.fromkeys(table.id[groups == 0], "owl")
    rows = worth_checking(Labels(table, {"owl": "owl"}, known, features, None))
    assert groups[rows].tolist() == list(range(1, 25))
