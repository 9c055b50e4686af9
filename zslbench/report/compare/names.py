"""`--rename`: the names under which methods, priors, data sets and settings are shown."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

from zslbench.errors import InputError, unknown
from zslbench.report.compare.groups import Board, Group, bucket, describe, spells
from zslbench.report.compare.published import Cited


class Names(dict[str, str]):
    """A name that was not changed stands for itself."""

    def __missing__(self, name: str) -> str:
        return name

    @classmethod
    def read(
        cls, pairs: Sequence[str], known: Collection[str], settings: Sequence[tuple[str, Any]] = ()
    ) -> "Names":
        """From comma lists of OLD=NEW. Either side may hold a comma or an equals sign.

        An OLD among the rows' `settings` may spell its value in any way that `--set` takes.
        """

        def as_labelled(typed: re.Match[str]) -> str:
            for key, value in settings:
                if key == typed["key"] and spells(typed["value"], value):
                    return describe({key: value})
            return typed[0]

        names = cls()
        olds = "|".join(map(re.escape, sorted(known, key=len, reverse=True)))
        keys = "|".join(map(re.escape, dict(settings)))
        for typed in pairs:
            labelled = re.sub(
                rf"(?<![^, ])(?P<key>{keys})=(?P<value>[^=]+)(?==)", as_labelled, typed
            )
            before, *parts = re.split(rf"(?:^|,\s*)({olds})=", labelled)
            if "=" not in typed:
                raise InputError(f"--rename takes OLD=NEW, but got {typed!r}.")
            if before:
                raise unknown("name in --rename", before.rpartition("=")[0] or before, known)
            for old, new in zip(parts[::2], map(str.strip, parts[1::2]), strict=True):
                if not new:
                    raise InputError(f"--rename gives {old!r} an empty name.")
                if names.get(old, new) != new:
                    raise InputError(f"--rename calls {old!r} both {names[old]!r} and {new!r}.")
                # Outside brackets, a further OLD=NEW is likelier than a name that looks like one.
                if stray := re.search(r",\s*([\w.-]+)=(?![^([{]*[])}])", new):
                    raise unknown("name in --rename", stray[1], known)
                names[old] = new
        return names

    def check_distinct(self, boards: Sequence[Board]) -> None:
        """Rows or columns that got one name could not be told apart."""
        shown = {pair for board in boards for group in board.groups for pair in names_in(group)}
        for (_, new), olds in bucket(shown, lambda pair: (pair[0], self[pair[1]])).items():
            if len(olds) > 1:
                listed = " and ".join(sorted(repr(old) for _, old in olds))
                raise InputError(f"With --rename, {listed} would both be called {new!r}.")

    def variant(self, text: str) -> str:
        return ", ".join(self[setting] for setting in settings_in(text))

    def group(self, group: Group) -> Group:
        old = group.entry
        labels = {"method": self[old.method], "prior": self[old.prior]}
        group = group.relabelled(**labels, variant=self.variant(old.variant))
        return replace(group, dataset=self[group.dataset])

    def board(self, board: Board) -> Board:
        groups, failed = (list(map(self.group, own)) for own in (board.groups, board.failed))
        return replace(board, groups=groups, failed=failed)

    def cited(self, line: Cited) -> Cited:
        keys = ("method", "prior", "dataset")
        return line.model_copy(update={key: self[getattr(line, key)] for key in keys})


def settings_in(variant: str) -> list[str]:
    return re.split(r", (?=[\w.-]+=)", variant)  # a value may hold a comma too


def names_in(group: Group) -> Iterator[tuple[str, str]]:
    """Each name that a table may show for the group, after its kind."""
    yield "method", group.entry.method
    yield "prior", group.entry.prior
    yield "dataset", group.dataset
    if group.runs[0].refine:
        yield "setting", "refined"
    for key, value in group.traits.items():
        yield "setting", describe({key: value})
