"""The two rows that `compare` was given, on each task and data set that has both."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from zslbench.errors import InputError, unknown
from zslbench.report.compare.groups import Board, Group, as_text, resolved_settings, spells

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
        places = [
            "; ".join(boards[at].title(dataset) for at, dataset in list(own)[:MOST_CHOICES])
            for own in (a, b)
        ]
        message = (
            f"{first} and {second} never had the same data and task. {first} ran on {places[0]}. "
            f"{second} ran on {places[1]}."
        )
        if places[0] == places[1]:
            message += " Under one title, `zslbench table` shows other hashes."
        raise InputError(message)
    if all(pair.a is pair.b for pair in found):
        raise InputError(f"{first} and {second} are the same row.")
    return [pair for pair in found if pair.a is not pair.b]


def _matches(boards: Sequence[Board], typed: str) -> dict[tuple[int, str], list[Group]]:
    """The groups that fit, by the position of their board and their data set."""
    placed = [(at, group) for at, board in enumerate(boards) for group in board.groups]
    method, wanted = _parse(typed, {group.entry.method for _, group in placed})
    placed = [(at, group) for at, group in placed if group.entry.method == method]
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
    """All that a row can be chosen by, with the likeliest first."""
    run = group.runs[0]
    first = {"prior": run.prior, "external": run.external, "refined": run.refine}
    return {**first, **group.traits, "transductive": run.transductive} | {
        key: value for key, value in resolved_settings(run).items() if key not in first
    }


def _only(groups: Sequence[Group], typed: str) -> Group:
    if len(groups) == 1:
        return groups[0]
    choices = list(_choices(groups[0].entry.method, [_facts(group) for group in groups]))
    if len(choices) > MOST_CHOICES:
        choices[MOST_CHOICES:] = ["..."]
    raise InputError(
        f"{typed} matches {len(groups)} rows on {groups[0].dataset}. "
        f"Choose one: {', '.join(choices)}"
    )


def _choices(method: str, rows: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    """A way to write each row, with only the settings that are needed to tell them apart."""
    needed: list[str] = []

    def kinds(keys: list[str]) -> int:
        return len({as_text([row.get(key) for key in ["prior", *keys]]) for row in rows})

    # Changed settings come before those that merely follow from them or from the preset.
    places = sorted({(at, key) for row in rows for at, key in enumerate(row)})
    for key in dict.fromkeys(key for _, key in places):
        if kinds([*needed, key]) > kinds(needed):
            needed.append(key)
    for row in rows:
        conditions = "".join(f"@{key}={as_text(row.get(key))}" for key in needed)
        yield f"{method}+{row['prior']}{conditions}"
