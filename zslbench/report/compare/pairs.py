"""The two rows that `compare` was given, on each task and data set that has both."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

from zslbench.errors import InputError, unknown
from zslbench.report.compare.columns import side_by_side
from zslbench.report.compare.groups import (
    Board,
    Group,
    as_text,
    bucket,
    listed,
    resolved_settings,
    spells,
    varying,
)
from zslbench.report.compare.sentence import row_name

MOST_CHOICES = 12


class Pair(NamedTuple):
    board: Board
    a: Group
    b: Group


def pairs(boards: Sequence[Board], first: str, second: str) -> list[Pair]:
    """Each row is written METHOD or METHOD+PRIOR, and then any number of @SETTING=VALUE."""
    a, b = (_matches(boards, typed) for typed in (first, second))
    found = [Pair(boards[at[0]], _only(a[at], first), _only(b[at], second)) for at in a if at in b]
    if not found:
        raise InputError(
            f"{first} and {second} never had the same data and task. `zslbench table` shows "
            "where each ran."
        )
    if all(pair.a is pair.b for pair in found):
        raise InputError(f"{first} and {second} are the same row.")
    return [pair for pair in found if pair.a is not pair.b]


def by_task(found: Sequence[Pair]) -> list[list[Pair]]:
    """The pairs that may be averaged: those that the paper layout would set side by side."""
    boards = []
    for _, same in groupby(found, lambda pair: id(pair.board)):
        own = list(same)
        boards.append(replace(own[0].board, groups=[g for pair in own for g in (pair.a, pair.b)]))
    tasks = [
        [Pair(column.board, *column.groups) for column in content.columns]
        for content in side_by_side(boards, "dataset")
    ]
    for task in tasks:
        _check_one_row([pair.a for pair in task])
        _check_one_row([pair.b for pair in task])
    return tasks


def _check_one_row(groups: Sequence[Group]) -> None:
    """Settings may differ between data sets, as they may in a row of the paper layout."""
    rows = bucket(groups, lambda g: (g.entry._replace(variant=""), g.is_labelled_refined))
    if len(rows) > 1:
        places = [f"{row_name(row[0])} on {row[0].dataset}" for row in rows.values()]
        raise InputError(
            f"An average would mix {listed(places)}. Name the prior, or keep fewer with --dataset."
        )


def _matches(boards: Sequence[Board], typed: str) -> dict[tuple[int, str], list[Group]]:
    """The groups that fit, by the position of their board and their data set."""
    placed = [(at, group) for at, board in enumerate(boards) for group in board.groups]
    shown = {group.entry.method for _, group in placed}
    method, wanted = _parse(typed, shown | {group.runs[0].method for _, group in placed})
    # A row that `run --name` named also answers to its method, unless another row is called so.
    if method in shown:
        placed = [(at, group) for at, group in placed if group.entry.method == method]
    else:
        placed = [(at, group) for at, group in placed if group.runs[0].method == method]
    facts = [_facts(group) for _, group in placed]
    for key, text in wanted.items():
        if not any(key in own for own in facts):
            raise unknown(f"setting of {method}", key, {key for own in facts for key in own})
        if not any(spells(text, own.get(key)) for own in facts):
            raise unknown(f"{key} of {method}", text, {as_text(own.get(key)) for own in facts})
    found: dict[tuple[int, str], list[Group]] = {}
    for (at, group), own in zip(placed, facts, strict=True):
        if all(spells(text, own.get(key)) for key, text in wanted.items()):
            found.setdefault((at, group.dataset), []).append(group)
    if not found:
        raise InputError(f"No row is all that {typed} asks for.")
    return found


def _parse(typed: str, methods: set[str]) -> tuple[str, dict[str, str]]:
    # An external method's name may itself hold + or @, so the longest name that fits is taken.
    fitting = [m for m in methods if typed == m or typed.startswith((f"{m}+", f"{m}@"))]
    if not fitting:
        raise unknown("method", typed.partition("@")[0].partition("+")[0], methods)
    method = max(fitting, key=len)
    prior, *conditions = typed.removeprefix(method).split("@")
    wanted = {"prior": prior[1:]} if prior else {}
    for condition in conditions:
        key, equals, text = condition.partition("=")
        if not equals:
            raise InputError(f"After @, {typed} needs SETTING=VALUE, but has {condition!r}.")
        wanted[key] = text
    return method, wanted


def _facts(group: Group) -> dict[str, Any]:
    """All that a row can be chosen by."""
    return {**resolved_settings(group.runs[0]), **_distinctions(group)}


def _distinctions(group: Group) -> dict[str, Any]:
    """Any two rows of one method differ in at least one of these."""
    run = group.runs[0]
    kinds = {"prior": run.prior, "external": run.external, "refined": run.refine}
    return {**kinds, "transductive": run.transductive, **group.traits}


def _only(groups: Sequence[Group], typed: str) -> Group:
    if len(groups) == 1:
        return groups[0]
    choices = []
    for prior, alike in bucket(groups, lambda group: group.entry.prior).items():
        keys = sorted(varying([_distinctions(group) for group in alike]))
        for group in alike:
            conditions = "".join(f"@{key}={as_text(_facts(group).get(key))}" for key in keys)
            choices.append(f"{group.entry.method}+{prior}{conditions}")
    if len(choices) > MOST_CHOICES:
        choices[MOST_CHOICES:] = ["..."]
    raise InputError(
        f"{typed} matches {len(groups)} rows on {groups[0].dataset}. "
        f"Choose one: {', '.join(choices)}"
    )
