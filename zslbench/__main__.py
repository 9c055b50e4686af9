"""The program. It imports nothing before it can answer Ctrl-C."""

import sys


def main() -> int:
    try:
        from zslbench import cli

        return cli.main()
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130


if __name__ == "__main__":
    sys.exit(main())
