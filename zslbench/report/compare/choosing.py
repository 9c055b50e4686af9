"""Rows as users write them: METHOD or METHOD+PRIOR, and then any number of @SETTING=VALUE."""

import json
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

from pydantic import TypeAdapter

from zslbench.errors import InputError, unknown
from zslbench.report.compare.groups import REFINED, Group, as_text, resolved_settings, varying


def matching(groups: Sequence[Group], typed: str, whole_plugin: bool = False) -> list[Group]:
    """A row that `run --name` named also answers to its method, unless another row is called so.

    With `whole_plugin`, it does even then.
    """
    name, wanted = parse_row(typed, row_names(groups))
    found = [group for group in groups if group.name == name]
    if whole_plugin or not found:
        found = [group for group in groups if name in (group.name, group.runs[0].method)]
    keys = {key for group in found for key in _facts(group)}
    for key, text in wanted.items():
        if key not in keys:
            raise unknown(f"setting of {name}", key, keys)
        values = [_facts(group).get(key) for group in found]
        found = [group for group, value in zip(found, values, strict=True) if spells(text, value)]
        if not found:
            raise unknown(f"{key} of {name}", text, map(as_text, values))
    return found


def rows_in(lists: Sequence[str], names: Collection[str]) -> list[str]:
    """From the comma lists of `--method`. A name may hold commas, and so may brackets."""
    whole = [re.escape(name) for name in sorted(names, key=len, reverse=True) if "," in name]
    piece = "|".join([*whole, r"\[.*?\]", r"\{.*?\}", "[^,]"])
    rows = [row.strip() for listed in lists for row in re.findall(f"(?:{piece})+", listed)]
    return list(filter(None, rows))


def runs_of(groups: Sequence[Group], typed: str) -> list[str]:
    """The ids of the runs that `--method` keeps for one row."""
    found = matching(groups, typed, whole_plugin=True)
    return [run.id for group in found for run in (*group.runs, *group.left_out)]


def row_names(groups: Sequence[Group]) -> set[str]:
    return {name for group in groups for name in (group.name, group.runs[0].method)}


def only_match(groups: Sequence[Group], typed: str) -> Group:
    """Among several, the error says how to write each so that it matches none of the others."""
    if len(groups) == 1:
        return groups[0]
    choices = []
    for group in groups:
        prior = group.runs[0].prior
        keys = varying([_distinctions(other) for other in groups if other.runs[0].prior == prior])
        conditions = "".join(f"@{key}={as_text(_facts(group).get(key))}" for key in sorted(keys))
        choices.append(f"{group.name}+{prior}{conditions}")
    raise InputError(
        f"{typed} matches {len(groups)} rows on {groups[0].dataset}. "
        f"Choose one: {', '.join(choices)}"
    )


def parse_row(typed: str, names: Collection[str]) -> tuple[str, dict[str, str]]:
    """The name, and what the row's prior and settings must be."""
    # A name may itself hold + or @, so the longest that fits is taken, in any letter case.
    start = f"{typed}@".casefold()
    fitting = [n for n in names if start.startswith((f"{n}+".casefold(), f"{n}@".casefold()))]
    if not fitting:
        raise unknown("method", typed.partition("@")[0].partition("+")[0], names)
    name = max(fitting, key=lambda name: (len(name), typed.startswith(name), name))
    prior, *conditions = typed[len(name) :].split("@")
    wanted = {"prior": prior[1:]} if prior else {}
    for condition in conditions:
        key, equals, text = condition.partition("=")
        if not equals:
            raise InputError(f"After @, {typed} needs SETTING=VALUE, but has {condition!r}.")
        wanted[key] = text
    return name, wanted


def spells(text: str, value: Any) -> bool:
    """Whether `--set` would read `text` as `value`: 1e-3 is 0.001, and False is false."""
    with suppress(ValueError):
        if isinstance(value, bool):
            return TypeAdapter(bool).validate_python(text) == value
        if isinstance(value, int | float):
            return float(text) == value
        return text == value or json.loads(text) == value
    return False


def _facts(group: Group) -> dict[str, Any]:
    """All that a row can be chosen by."""
    return {**resolved_settings(group.runs[0]), **_distinctions(group)}


def _distinctions(group: Group) -> dict[str, Any]:
    """Any two rows of one method differ in at least one of these."""
    run = group.runs[0]
    kinds = {"prior": run.prior, "external": run.external, REFINED: run.refine}
    return {**kinds, "transductive": run.transductive, **group.traits}
