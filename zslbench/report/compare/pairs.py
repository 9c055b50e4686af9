"""The two rows that `compare` was given, on each task and data set that has both."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from zslbench.errors import InputError
from zslbench.report.compare.choosing import matching, spellings
from zslbench.report.compare.columns import side_by_side
from zslbench.report.compare.groups import Board, Group, bucket, listed
from zslbench.report.compare.sentence import row_name

MOST_CHOICES = 12


class Pair(NamedTuple):
    board: Board
    a: Group
    b: Group


def tests(boards: Sequence[Board], first: str, second: str, average: bool) -> list[list[Pair]]:
    """The pairs of each test. An average is over what the paper layout sets side by side."""
    groups = [group for board in boards for group in board.groups]
    a, b = ({id(group) for group in matching(groups, typed)} for typed in (first, second))
    paired = []
    for board in boards:
        own: list[Group] = []
        for here in map(board.on, board.datasets):
            firsts, seconds = ([g for g in here if id(g) in side] for side in (a, b))
            if firsts and seconds:
                own += [_only(firsts, first), _only(seconds, second)]
        paired.append(replace(board, groups=own))
    tasks = [
        [Pair(column.board, *column.groups) for column in content.columns]
        for content in side_by_side([board for board in paired if board.groups], "dataset")
    ]
    if not tasks:
        raise InputError(
            f"{first} and {second} never had the same data and task. `zslbench table` shows "
            "where each ran."
        )
    tasks = list(filter(None, ([p for p in task if p.a is not p.b] for task in tasks)))
    if not tasks:
        raise InputError(f"{first} and {second} are the same row.")
    if not average:
        return [[pair] for task in tasks for pair in task]
    for task in tasks:
        _check_one_row([pair.a for pair in task])
        _check_one_row([pair.b for pair in task])
    return tasks


def _check_one_row(groups: Sequence[Group]) -> None:
    """Settings may differ between data sets, as they may in a row of the paper layout."""

    def row(group: Group) -> tuple[Any, ...]:
        program = group.runs[0].method, group.runs[0].source_hash
        return group.entry._replace(variant=""), group.is_labelled_refined, program

    rows = bucket(groups, row)
    if len(rows) > 1:
        places = [f"{row_name(first)} on {first.dataset}" for first, *_ in rows.values()]
        raise InputError(
            f"An average would mix {listed(places)}. Write the row more fully, or use --dataset."
        )


def _only(groups: Sequence[Group], typed: str) -> Group:
    if len(groups) == 1:
        return groups[0]
    choices = spellings(groups)
    if len(choices) > MOST_CHOICES:
        choices[MOST_CHOICES:] = ["..."]
    raise InputError(
        f"{typed} matches {len(groups)} rows on {groups[0].dataset}. "
        f"Choose one: {', '.join(choices)}"
    )
