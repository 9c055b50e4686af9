"""Users of the runner: check, bench, tune, study and score."""
