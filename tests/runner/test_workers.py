from zslbench.runner import Execution, Grid, execute, plan

POISONED = """
from zslbench import Method, Settings, setting

FAULTS = []


class Poisoned(Method):
    "Like CUDA after a failed assertion, it fails for good once it has failed."

    name = "poisoned"

    class Settings(Settings):
        fails: bool = setting(False, "Whether this run is at fault")

    def train_epoch(self, epoch, prior):
        FAULTS.append(self.settings.fails)
        if any(FAULTS):
            raise RuntimeError("device-side assert triggered")
        print("trained")

    def score(self, x, classes):
        return x[:, classes]
"""


def test_a_failure_spoils_no_later_run_and_changed_code_is_named(tmp_path, capfd):
    file = tmp_path / "poisoned.py"
    file.write_text(POISONED)
    flags = {"method": "poisoned", "plugin": file, "device": "cpu", "calibrate": False}
    runs = plan(Grid(**flags, set={"fails": True}), Grid(**flags))
    file.write_text(POISONED.replace("x[:, classes]", "-x[:, classes]"))
    first, second = execute(runs, Execution(out=tmp_path, jobs=1, threads=1))
    assert "device-side assert" in first.error and not second.error
    assert second.record.id != runs[1].id
    assert capfd.readouterr().out == "trained\n"
