"""Which runs belong together, which tie, and which the papers have figures for."""
