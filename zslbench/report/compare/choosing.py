"""Rows as users write them, to choose or to rename them.

A row is METHOD or METHOD+PRIOR, and then any number of @SETTING=VALUE.
"""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any

from pydantic import TypeAdapter

from zslbench.errors import InputError, unknown
from zslbench.report.compare.columns import heading
from zslbench.report.compare.groups import (
    REFINED,
    Group,
    Names,
    as_text,
    describe,
    resolved_settings,
    varying,
)
from zslbench.report.compare.protocol import dataset_name


def matching(groups: Sequence[Group], typed: str, whole_plugin: bool = False) -> list[Group]:
    """A row that `run --name` named also answers to its method, unless another row is called so.

    With `whole_plugin`, it does even then.
    """
    name, wanted = _parse_row(typed, _row_names(groups))
    found = [group for group in groups if group.name == name]
    if whole_plugin or not found:
        found = [group for group in groups if name in (group.name, group.runs[0].method)]
    keys = {key for group in found for key in _facts(group)}
    for key, text in wanted.items():
        if key not in keys:
            raise unknown(f"setting of {name}", key, keys)
        values = [_facts(group).get(key) for group in found]
        found = [group for group, value in zip(found, values, strict=True) if _spells(text, value)]
        if not found:
            raise unknown(f"{key} of {name}", text, map(as_text, values))
    return found


def chosen_rows(
    groups: Sequence[Group], lists: Sequence[str], cited: Collection[str] = ()
) -> Iterator[tuple[str, list[str]]]:
    """Each row in the comma lists of `--method`: its name, and its runs' ids."""
    measured = _row_names(groups)
    names = {*measured, *cited}
    # A name may hold commas, and so may brackets.
    whole = [re.escape(name) for name in sorted(names, key=len, reverse=True) if "," in name]
    piece = "|".join([*whole, r"\[.*?\]", r"\{.*?\}", "[^,]"])
    rows = [row.strip() for listed in lists for row in re.findall(f"(?:{piece})+", listed)]
    for typed in filter(None, rows):
        name, _ = _parse_row(typed, names)
        found = matching(groups, typed, whole_plugin=True) if name in measured else []
        yield name, [run.id for group in found for run in (*group.runs, *group.left_out)]


def _row_names(groups: Sequence[Group]) -> set[str]:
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


def _parse_row(typed: str, names: Collection[str]) -> tuple[str, dict[str, str]]:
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


def _spells(text: str, value: Any) -> bool:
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


def read_names(pairs: Sequence[str], groups: Sequence[Group], more: Collection[str] = ()) -> Names:
    """From comma lists of OLD=NEW. Either side may hold a comma or an equals sign."""
    known = {*more, *(name for kind in _names_by_kind(groups) for name in kind)}
    known |= {heading(group, across) for group in groups for across in ("shape", "shots")}
    known |= {group.protocol.semantics for group in groups}

    def as_labelled(typed: re.Match[str]) -> str:
        """A setting's value may be spelled in any way that `--set` takes."""
        values = [group.traits[typed[1]] for group in groups if typed[1] in group.traits]
        return next((describe({typed[1]: v}) for v in values if _spells(typed[2], v)), typed[0])

    names = Names()
    olds = "|".join(map(re.escape, sorted(known, key=len, reverse=True)))
    keys = "|".join({re.escape(key) for group in groups for key in group.traits})
    for typed in pairs:
        labelled = re.sub(rf"(?<![^, ])({keys})=([^=]+)(?==)", as_labelled, typed)
        before, *parts = re.split(rf"(?:^|,\s*)({olds})=", labelled)
        if before:
            raise unknown("OLD in --rename OLD=NEW", before.rpartition("=")[0] or before, known)
        for old, new in zip(parts[::2], parts[1::2], strict=True):
            # Outside brackets, a further OLD=NEW is likelier than a name that looks like one.
            if stray := re.search(r",\s*([\w.-]+)=(?![^([{]*[])}])", new):
                raise unknown("OLD in --rename OLD=NEW", stray[1], known)
            names[old] = new.strip()
    return names


def check_distinct(names: Names, groups: Sequence[Group]) -> None:
    """Rows or columns that got one name could not be told apart."""
    for kind in _names_by_kind(groups):
        shown = [names[name] for name in kind]
        if twice := [name for name in shown if shown.count(name) > 1]:
            raise InputError(f"With --rename, two rows or columns would be called {twice[0]!r}.")


def _names_by_kind(groups: Sequence[Group]) -> list[set[str]]:
    return [
        {group.name for group in groups},
        {group.runs[0].prior for group in groups},
        {dataset_name(group.runs[0]) for group in groups},
        {describe({key: value}) for group in groups for key, value in group.traits.items()},
    ]
