"""Many runs: the results folder, workers, Slurm and progress."""
