"""A plugin-based benchmark for transductive zero-shot learning."""

import time

import lazy_loader

IMPORTED_AT = time.time()
"""A plugin's file that is newer than this may not hold the code that Python has loaded."""

# The public names are in __init__.pyi. Each is imported on first use, so that a plugin's
# `import zslbench` stays light and the program can answer Ctrl-C from its start.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
