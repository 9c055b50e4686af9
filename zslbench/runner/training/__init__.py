"""One run: the loop, evaluation, checkpoints and the model."""
