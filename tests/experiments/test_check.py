import re
from textwrap import dedent, indent

import pytest

from zslbench.registry import load_registry

GOOD = """
import numpy as np, torch, zslbench

class Base(zslbench.Method):
    transductive = True
    class Settings(zslbench.TrainingSettings):
        epochs: int = zslbench.setting(3, "Epochs")
    def train_epoch(self, epoch, prior):
        self.w = self.task.x.pinverse() @ self.task.class_vectors[self.task.y]
    def score(self, x, classes):
        return x @ self.w @ self.task.class_vectors[classes].T

class Mine(Base):
    name = "mine"
"""
TRAIN = "def train_epoch(self, epoch, prior):\n    super().train_epoch(epoch, prior)\n    "
SCORE = "def score(self, x, classes):\n    s = super().score(x, classes)\n    "


def failures(result):
    return re.findall(r"FAILED +(.+)", result.out)


@pytest.mark.parametrize(
    ("fault", "rule", "advice"),
    [
        (SCORE + "return s.T", "shapes", "rows × classes"),
        (SCORE + "return s * torch.nan", "shapes", "not finite"),
        (SCORE + "return s.missing", "shapes", "mine.py, line"),
        ("def synthesize(self, labels): return labels", "shapes", "one finite row per label"),
        (SCORE + "return -s", "chance", "highest score must win"),
        (SCORE + "return s - s.mean(0)", "on its own", "rows beside it"),
        ("def prepare(self): self.task.x.mul_(2)", "task unchanged", "task.x was changed"),
        (TRAIN + "assert len(self.task.pool_classes) == 4", "mixed", "task.pool_classes"),
        (TRAIN + "self.w *= 1 + np.random.default_rng().random()", "repeats", "default_rng"),
        (
            "not_saved = ['n']\n" + TRAIN + "self.n = getattr(self, 'n', 0) + 1; self.w *= self.n",
            "resumes",
            "not_saved",
        ),
        (
            "n = 1\ndef fit_classifier(self, classes):\n    self.n += 1\n    yield\n"
            + TRAIN
            + "self.w *= self.n",
            "evaluating",
            "--eval-every",
        ),
        (
            "def prepare(self): self._c = self.task.x.mean(0)\n"
            "def embed(self, x): return x - self._c / 100",
            "saved model",
            "only build is called",
        ),
    ],
)
def test_a_fault_breaks_its_own_rule_alone(cli, tmp_path, fault, rule, advice):
    (tmp_path / "mine.py").write_text(GOOD + indent(fault, "    "))
    result = cli("check", tmp_path / "mine.py")
    [failed] = failures(result)
    assert result.code == 1 and rule in failed and advice in result.out


@pytest.mark.parametrize(
    ("body", "advice"),
    [
        ("def estimate(self, view): return view.shares * 2", "sum to 2"),
        ("def initial(self, classes): return [1] * len(classes)", "sum to 4"),
        ("def initial(self, classes): return [0.25] * 4", "seen classes too"),
        (
            """
            not_saved = ["log"]
            def estimate(self, view):
                self.log = [*getattr(self, "log", []), 1]
                return (view.pool_scores.mean(0) / 10 / len(self.log)).softmax(0)
            """,
            "ends differently",
        ),
    ],
)
def test_a_faulty_prior(cli, tmp_path, body, advice):
    head = "import zslbench\nclass P(zslbench.Prior):\n    name = 'p'\n"
    (tmp_path / "p.py").write_text(head + indent(dedent(body), "    "))
    result = cli("check", tmp_path / "p.py")
    assert result.code == 1 and len(failures(result)) == 1 and advice in result.out


def test_a_clash_does_not_pass_as_the_builtin(cli, tmp_path):
    (tmp_path / "mine.py").write_text(GOOD.replace('"mine"', '"eszsl"'))
    for args in ([tmp_path / "mine.py"], ["eszsl", "--plugin", tmp_path / "mine.py"]):
        result = cli("check", *args)
        assert result.code != 0 and "already has a method" in result.out + result.err


def test_set_is_used_and_checked(cli, tmp_path):
    (path := tmp_path / "mine.py").write_text(GOOD)
    result = cli("check", path, "--set", "epochs=1")
    assert result.code == 0 and "it has one epoch" in result.out
    assert "Did you mean 'epochs'" in cli("check", path, "--set", "epoch=1").err
    assert cli("check", path, "--set", "epochs=x").code == 2
    assert cli("check", "absent").code == 2


# The guide's tests check two VAE-GANs, which take longer.
QUICK = [name for name, cls in load_registry().methods.items() if not cls.has_generator()]


@pytest.mark.parametrize("name", [*QUICK, *load_registry().priors])
def test_a_builtin_passes(cli, name):
    result = cli("check", name)
    assert result.code == 0, result.out


def test_a_method_that_needs_shots_of_every_class_is_told_so(cli, tmp_path):
    fault = "assert len(self.task.known_y.unique()) == len(self.task.unseen)"
    source = GOOD + indent(f"uses_shots = True\n{TRAIN}{fault}", "    ")
    (tmp_path / "mine.py").write_text(source)
    result = cli("check", tmp_path / "mine.py")
    assert failures(result) == ["works with no shots, and with shots of some classes"]
    assert "may have no known row" in result.out
