"""The classes that a user lists. Each has an id, and some texts that a model can encode."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from zslbench.data.checks import Matrix, some
from zslbench.data.dataset import Indices
from zslbench.data.labels import all_matched, folded, match_labels, positions_of
from zslbench.errors import InputError


class ListedClass(NamedTuple):
    id: str
    """What the output calls it. In most lists this is its name."""
    names: tuple[str, ...] = ()
    """Those that go into a prompt, if the id does not."""
    descriptions: tuple[str, ...] = ()
    """Sentences, which are encoded in place of any name."""
    number: str = ""
    """In a numbered list. Labels and folders may use it."""
    line: str = ""
    """The id and the names together, as a list has them. Labels may repeat it."""


@dataclass(frozen=True)
class ClassList:
    where: str
    classes: Sequence[ListedClass]
    names_only: bool = False
    unseen: Indices | None = None
    """None leaves it to the rows: a class with no labelled row is unseen."""
    vectors: Matrix | None = None
    """From a table's numeric columns."""
    warnings: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if "" in self.labels:
            raise InputError(f"{self.where}: class {self.labels.index('') + 1} has no label.")
        repeated = [label for label, count in Counter(self.labels).items() if count > 1]
        if repeated:
            raise InputError(f"{self.where} lists classes more than once: {some(repeated)}.")

    @classmethod
    def of(cls, where: str, ids: Iterable[str], names_only: bool = False) -> Self:
        return cls(where, list(map(ListedClass, ids)), names_only)

    @cached_property
    def labels(self) -> tuple[str, ...]:
        return tuple(each.id for each in self.classes)

    @cached_property
    def numbers(self) -> tuple[str, ...]:
        return tuple(each.number for each in self.classes if each.number)

    def find(self, labels: Sequence[str]) -> dict[str, int]:
        """The class of each label that is its id, or else a name that no other class has."""
        owners: dict[str, list[int]] = {}
        for position, each in enumerate(self.classes):
            for name in {*each.names, each.line}:
                owners.setdefault(name, []).append(position)
        names = list(owners)
        by_name = {label: owners[names[i]] for label, i in positions_of(labels, names).items()}
        found = {label: fitting[0] for label, fitting in by_name.items() if len(fitting) == 1}
        return found | positions_of(labels, self.labels)

    def match(self, labels: Sequence[str], where: Callable[[int], str]) -> Indices:
        """Each label's class. A number is the list's own or, with names only, a position."""
        if self.are_numbers(labels):
            if set(map(folded, labels)) <= {"", *self.numbers}:
                return match_labels(labels, self.numbers, where)
            if self.names_only:
                return match_labels(labels, list(map(str, range(len(self.labels)))), where)
        return all_matched(labels, self.find(labels), self.labels, where)

    def are_numbers(self, labels: Iterable[str]) -> bool:
        """Whether the labels are whole numbers that cannot be names."""
        has_numeric_name = any(folded(name).isdecimal() for name in self.labels)
        return are_whole_numbers(labels) and not has_numeric_name

    def divide(self, labels: Indices) -> tuple[Indices, Indices]:
        """The seen and the unseen classes, given each row's."""
        every = np.arange(len(self.labels))
        if self.names_only:
            return every[:0], every
        rowless = np.setdiff1d(every, labels)
        unseen = rowless if self.unseen is None else np.unique(self.unseen)
        empty = np.setdiff1d(rowless, unseen)
        if empty.size:
            raise InputError(
                f"{self.where}: seen classes need labelled rows, and these have none: "
                f"{some([self.labels[c] for c in empty])}."
            )
        if not unseen.size:
            raise InputError(
                f"{self.where}: no class is unseen. Mark some as unseen (in a table, with a "
                "`split` column), or add classes that have no labelled row."
            )
        if len(unseen) == len(every):
            raise InputError(
                f"{self.where}: no class is seen, so there is nothing to train on. If the class "
                "vectors lie in the features' space, use --names-only (in Python, names_only=True)."
            )
        return np.setdiff1d(every, unseen), unseen


def are_whole_numbers(labels: Iterable[str]) -> bool:
    return all(folded(label).isdecimal() for label in set(labels) - {""})
