"""The ways in which zslbench fails on purpose."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Something that the user gave is wrong. The command line exits with status 2."""


class UnsuitedData(InputError):
    """A run that is sound in itself cannot be made on this data set, so a study leaves it out."""


class WriteError(InputError, OSError):
    """A file could not be written, and any earlier one is as it was."""


class RunError(RuntimeError):
    """A run started and could not finish. The command line exits with status 1."""


def first_line(error: Exception) -> str:
    """To quote within a sentence, without the advice that torch adds below."""
    return str(error).strip().partition("\n")[0].rstrip(".")


def unknown(kind: str, name: str, valid: Iterable[str]) -> InputError:
    """The error for a name that does not exist, with the nearest one that does."""
    by_folded = {choice.casefold(): choice for choice in sorted(valid)}
    nearest = get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.4)
    hint = f" Did you mean {by_folded[nearest[0]]!r}?" if nearest else ""
    choices = ", ".join(by_folded.values()) or "none"
    return InputError(f"Unknown {kind} {name!r}.{hint} Valid: {choices}.")
