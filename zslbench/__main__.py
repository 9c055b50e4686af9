"""The program. It imports nothing before it can answer Ctrl-C."""

import gc
import os
import sys


def main() -> int:
    # torch then takes large tensors in huge pages, whose first touch costs far less.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    gc.set_threshold(50_000)  # importing makes many objects and little garbage
    try:
        from zslbench import cli

        return cli.main()
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130


if __name__ == "__main__":
    sys.exit(main())
