"""`--rename`: the names under which methods, priors, data sets and settings are shown."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from zslbench.errors import InputError, unknown
from zslbench.report.compare.groups import Board, Group, bucket, describe, log
from zslbench.report.compare.published import Cited


class Names(dict[str, str]):
    """A name that was not changed stands for itself."""

    def __missing__(self, name: str) -> str:
        return name

    @classmethod
    def read(cls, pairs: Sequence[str], known: Collection[str]) -> "Names":
        """From comma lists of OLD=NEW. Either side may hold a comma or an equals sign."""
        names = cls()
        olds = "|".join(map(re.escape, sorted(known, key=len, reverse=True)))
        for typed in pairs:
            before, *parts = re.split(rf"(?:^|,\s*)({olds})=", typed)
            if "=" not in typed:
                raise InputError(f"--rename takes OLD=NEW, but got {typed!r}.")
            if before:
                raise unknown("name in --rename", typed.partition("=")[0], known)
            for old, new in zip(parts[::2], map(str.strip, parts[1::2]), strict=True):
                if not new:
                    raise InputError(f"--rename gives {old!r} an empty name.")
                if stray := re.search(r",\s*([\w.-]+)=", new):
                    log.warning(f"No row has the name {stray[1]!r}, so {old!r} becomes {new!r}.")
                names[old] = new
        return names

    def check_distinct(self, boards: Sequence[Board]) -> None:
        """Rows or columns that got one name could not be told apart."""
        kinds = bucket(
            {pair for b in boards for g in b.groups for pair in names_in(g)}, self._shown
        )
        for (_, new), olds in kinds.items():
            if len(olds) > 1:
                listed = " and ".join(sorted(repr(old) for _, old in olds))
                raise InputError(f"With --rename, {listed} would both be called {new!r}.")

    def variant(self, text: str) -> str:
        return ", ".join(self[part] for part in text.split(", "))

    def group(self, group: Group) -> Group:
        old = group.entry
        entry = old._replace(
            method=self[old.method], prior=self[old.prior], variant=self.variant(old.variant)
        )
        return replace(group, entry=entry, dataset=self[group.dataset])

    def board(self, board: Board) -> Board:
        return replace(board, groups=[self.group(group) for group in board.groups])

    def cited(self, line: Cited) -> Cited:
        return replace(
            line, method=self[line.method], prior=self[line.prior], dataset=self[line.dataset]
        )

    def _shown(self, pair: tuple[str, str]) -> tuple[str, str]:
        return pair[0], self[pair[1]]


def names_in(group: Group) -> Iterator[tuple[str, str]]:
    """Each name that a table may show for the group, after its kind."""
    yield from [("method", group.entry.method), ("prior", group.entry.prior)]
    yield "dataset", group.dataset
    yield from [("setting", "refined")] * group.runs[0].refine
    yield from (("setting", describe({key: value})) for key, value in group.traits.items())
