"""The classes that a user lists. Each has an id, and some texts that a model can encode."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from zslbench.data.checks import Matrix, some
from zslbench.data.dataset import Indices
from zslbench.data.frames import Named
from zslbench.data.labels import all_matched, folded, is_counting, match_labels, positions_of
from zslbench.errors import InputError

LABELS_FROM = "Say which with --labels-from 0 or 1 (in Python, labels_from=0)."


class ListedClass(NamedTuple):
    id: str
    """What the output calls it. In most lists this is its name."""
    names: tuple[str, ...] = ()
    """Those that go into a prompt, if the id does not."""
    descriptions: tuple[str, ...] = ()
    """Sentences, which are encoded in place of any name."""
    number: str = ""
    """In a numbered list. Labels and folders may use it."""


@dataclass(frozen=True)
class ClassList:
    where: str
    classes: Sequence[ListedClass]
    names_only: bool = False
    unseen: Indices | None = None
    """None leaves it to the rows: a class with no labelled row is unseen."""
    vectors: Matrix | None = None
    """From a table's numeric columns."""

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
        """The class of each label that is its id, its number, or a name that no other class has."""
        owners: dict[str, list[int]] = {}
        for position, each in enumerate(self.classes):
            for name in set(each.names):
                owners.setdefault(name, []).append(position)
        names = list(owners)
        by_name = {label: owners[names[i]] for label, i in positions_of(labels, names).items()}
        found = {label: fitting[0] for label, fitting in by_name.items() if len(fitting) == 1}
        if not any(folded(name).isdecimal() for name in self.labels):
            found |= positions_of(labels, self.numbers)
        return found | positions_of(labels, self.labels)

    def match(self, labels: Sequence[str], where: Callable[[int], str]) -> Indices:
        return all_matched(labels, self.find(labels), self.labels, where)

    def match_rows(self, labels: Named, first: int | None = None) -> Indices:
        """As `match`, but whole numbers may also be positions, which count from `first`."""
        texts = labels.texts()
        first = self.counts_from(texts, labels.where, first)
        if first is None or not are_whole_numbers(texts):
            return self.match(texts, labels.place)
        counted = [str(first + position) for position in range(len(self.labels))]
        numbers = self.numbers if set(self.numbers) == set(counted) else counted
        return match_labels(texts, numbers, labels.place)

    def counts_from(self, labels: Sequence[str], where: str, first: int | None) -> int | None:
        """0 or 1 if the labels are positions, and None if they name their classes."""
        if first is not None or not are_whole_numbers(labels):
            return first
        given, names = set(map(folded, labels)) - {""}, set(map(folded, self.labels))
        if given <= names or (given & names and are_whole_numbers(names)):
            return None
        if given <= set(self.numbers) and not is_counting(sorted(self.numbers, key=int)):
            return None
        count = len(self.labels)
        seen = () if self.unseen is None else np.setdiff1d(range(count), self.unseen)
        return first_number(labels, count, where, seen)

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


def first_number(labels: Iterable[str], count: int, where: str, seen: Iterable[int] = ()) -> int:
    """Whether positions among `count` classes count from 0 or 1. The `seen` ones are among them."""
    numbers = {int(folded(label)) for label in set(labels) - {""}}
    fitting = [
        first
        for first in (0, 1)
        if set(seen) <= {number - first for number in numbers} <= set(range(count))
    ]
    if not numbers or fitting != [0, 1]:
        return min(fitting, default=0)
    raise InputError(
        f"{where}: the labels run from {min(numbers)} to {max(numbers)} among {count} classes, so "
        f"they may count from 0 or from 1. {LABELS_FROM}"
    )


def are_whole_numbers(labels: Iterable[str]) -> bool:
    return all(folded(label).isdecimal() for label in set(labels) - {""})
