"""`--rename`: the names under which methods, priors, data sets and settings are shown."""

import re
from collections.abc import Collection, Sequence

from zslbench.errors import InputError, unknown
from zslbench.report.compare.choosing import spells
from zslbench.report.compare.columns import heading
from zslbench.report.compare.groups import Group, Names, describe
from zslbench.report.compare.protocol import dataset_name


def read_names(pairs: Sequence[str], groups: Sequence[Group], more: Collection[str] = ()) -> Names:
    """From comma lists of OLD=NEW. Either side may hold a comma or an equals sign."""
    known = {*more, *(name for kind in _names_by_kind(groups) for name in kind)}
    known |= {heading(group, across) for group in groups for across in ("shape", "shots")}
    known |= {group.protocol.semantics for group in groups}

    def as_labelled(typed: re.Match[str]) -> str:
        """A setting's value may be spelled in any way that `--set` takes."""
        values = [group.traits[typed[1]] for group in groups if typed[1] in group.traits]
        return next((describe({typed[1]: v}) for v in values if spells(typed[2], v)), typed[0])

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
