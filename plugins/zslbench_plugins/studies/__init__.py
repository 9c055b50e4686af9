"""The papers' experiments, and ours. Arms that equal a preset are one run, shared by all."""
