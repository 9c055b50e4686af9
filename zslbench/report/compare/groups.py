"""Which runs are averaged together, and which are ranked together."""

import hashlib
import json
import logging
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from statistics import fmean, multimode
from typing import Any, NamedTuple, TypeVar

from pydantic import TypeAdapter

from zslbench.records import Record
from zslbench.report.compare.protocol import Protocol, dataset_name

log = logging.getLogger("zslbench")

Item = TypeVar("Item")
Key = TypeVar("Key")

PAPER_FEATURES = Protocol().features
LONGEST_VALUE = 24
SOURCE = "plugin-source"
PLUGIN = "plugin"


class Entry(NamedTuple):
    """One row of a table. The fields are in the order that rows appear."""

    oracle_prior: bool
    transductive: bool
    method: str
    """Or the name that `run --name` gave."""
    prior: str
    variant: str
    """What sets this row apart from the table's other rows."""
    external: bool = False
    ignores_shots: bool = False

    @property
    def name(self) -> str:
        return f"{self.method} ({self.variant})" if self.variant else self.method


@dataclass(frozen=True)
class Group:
    """The runs of one row on one data set. They differ only in their seeds."""

    entry: Entry
    dataset: str
    runs: Sequence[Record]
    traits: Mapping[str, Any]
    """The preset, the changed settings, and whatever else tells it from a row like it."""

    @property
    def given_name(self) -> str | None:
        """From `run --name`, which need not have been given for every seed."""
        named = [run for run in self.runs if run.name]
        return max(named, key=lambda run: run.finished.timestamp()).name if named else None

    @property
    def is_labelled_refined(self) -> bool:
        """A row with a name has that among its traits instead."""
        return self.runs[0].refine and not self.given_name

    def variant(self, keys: Collection[str]) -> str:
        """A label from these of its traits."""
        shown = {key: value for key, value in self.traits.items() if key in keys}
        return _variant(shown, self.is_labelled_refined)

    def values(self, metric: str, select: str = "last") -> list[float]:
        if self.entry.external and select != "last":  # its other epochs are not known
            return []
        return known(getattr(getattr(run, select), metric) for run in self.runs)

    def mean(self, metric: str, select: str = "last") -> float | None:
        return mean(self.values(metric, select))

    def facts(self, field: str) -> list[float]:
        """A figure of the whole run, such as `offset`, from each record that has it."""
        return known(getattr(run, field) for run in self.runs)

    @property
    def seconds(self) -> float | None:
        return None if self.entry.external else fmean(run.seconds for run in self.runs)

    def by_class(self, field: str, seen: bool | None = None) -> dict[str, float]:
        """One of the records' per-class lists by class label, averaged over seeds."""
        values = defaultdict(list)
        for run in self.runs:
            classes = run.classes
            lists = zip(classes.labels, classes.seen, getattr(classes, field), strict=True)
            for label, is_seen, value in lists:
                if value is not None and seen in (None, is_seen):
                    values[label].append(value)
        return {label: fmean(found) for label, found in values.items()}

    def by_draw(self, metric: str) -> dict[tuple[int, int], float]:
        """The last figure on each of several pools, by seed and draw."""
        return {
            (run.seed, draw): getattr(scores, metric)
            for run in self.runs
            for draw, scores in enumerate(run.by_draw)
            if getattr(scores, metric) is not None
        }


@dataclass(frozen=True)
class Board:
    """Groups that may be ranked together, each data set on its own."""

    protocol: Protocol
    content: str
    """Hashes of the data, where another board has other data under the same names."""
    shared: Mapping[str, Any]
    """The commonest preset, and the changed settings that all rows agree on."""
    groups: Sequence[Group]

    @property
    def datasets(self) -> list[str]:
        return sorted({group.dataset for group in self.groups})

    def on(self, dataset: str) -> list[Group]:
        return [group for group in self.groups if group.dataset == dataset]

    def title(self, dataset: str | None = None) -> str:
        return self.protocol.title(dataset or ", ".join(self.datasets))

    def caption(self) -> str:
        preset = self.shared.get("preset")
        if preset and any(group.traits.get("preset", preset) != preset for group in self.groups):
            preset += " unless a row names another"
        settings = describe({key: value for key, value in self.shared.items() if key != "preset"})
        parts = [
            f"Features {self.protocol.features}",
            f"class vectors {self.protocol.semantics}",
            self.content,
            f"{self.protocol.split} split",
            f"{self.groups[0].runs[0].pool} pool",
            preset and f"preset {preset}",
            settings,
        ]
        return "; ".join(part for part in parts if part) + "."

    def warnings(self) -> list[str]:
        """About the data, and so about every row."""
        if self.protocol.synthetic:
            return ["The data is synthetic: these figures say nothing about real data."]
        if self.protocol.names_only:
            return [
                "A vision-language model has probably met these classes in training, "
                "so the figures cannot be compared with those from attributes."
            ]
        if self.protocol.features != PAPER_FEATURES:
            return [
                f"These features are not the papers' ResNet-101 ({PAPER_FEATURES}), "
                "so the figures cannot be compared with published ones."
            ]
        return []


def boards(records: Iterable[Record], oracle: bool = False) -> list[Board]:
    """Sort runs into boards. `oracle` figures, unlike `last`, depend on --eval-every too."""
    return [
        _board(protocol, content, part, oracle)
        for protocol, runs in bucket(records, Protocol.of).items()
        for content, part in _by_content(runs).items()
    ]


def bucket(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """The items by key, with the keys in order."""
    buckets: dict[Any, list[Item]] = defaultdict(list)
    for item in items:
        buckets[key(item)].append(item)
    return {name: buckets[name] for name in sorted(buckets)}


def natural(text: str) -> list[Any]:
    """A key to sort by, under which rounds=2 comes before rounds=10."""
    parts = re.split(r"(\d+(?:\.\d+)?(?:e-?\d+)?)", text)
    return [float(part) if at % 2 else part for at, part in enumerate(parts)]


def listed(names: Iterable[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def known(values: Iterable[float | None]) -> list[float]:
    return [value for value in values if value is not None]


def mean(values: Iterable[float | None]) -> float | None:
    figures = known(values)
    return fmean(figures) if figures else None


def as_text(value: Any) -> str:
    """A setting's value as `--set` takes it."""
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, sort_keys=True)


def spells(text: str, value: Any) -> bool:
    """Whether `--set` would read `text` as `value`: 1e-3 is 0.001, and False is false."""
    with suppress(ValueError):
        if isinstance(value, bool):
            return TypeAdapter(bool).validate_python(text) == value
        if isinstance(value, int | float):
            return float(text) == value
        return text == value or json.loads(text) == value
    return False


def describe(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={_short(as_text(value))}" for key, value in settings.items())


def _short(text: str) -> str:
    """A hash stands for a long value, so that values that differ still get other labels."""
    return text if len(text) <= LONGEST_VALUE else f"#{_digest(text)[:6]}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def validation_hash(run: Record) -> str | None:
    """Of the validation classes, or None if the record does not say which they are."""
    labels = run.validation
    if run.split == "val":
        pairs = zip(run.classes.labels, run.classes.seen, strict=True)
        labels = [label for label, seen in pairs if not seen]
    return _digest(as_text(sorted(labels))) if labels else None


def _by_content(runs: list[Record]) -> dict[str, list[Record]]:
    """Data sets share a board, except those whose name stands for more than one content."""
    parts = defaultdict(list)
    for same in bucket(runs, dataset_name).values():
        folds = len(set(map(validation_hash, same)) - {None}) > 1
        contents = [_content(run, folds) for run in same]
        ambiguous = len(set(contents)) > 1
        for content, run in zip(contents, same, strict=True):
            parts[content if ambiguous else ""].append(run)
    return dict(sorted(parts.items()))


def _content(run: Record, with_validation: bool) -> str:
    data = run.data
    text = (
        f"hashes of features {data.features_hash[:12]}, class vectors {data.semantics_hash[:12]} "
        f"and split {data.fingerprint}"
    )
    if with_validation:
        text += f"; validation classes {validation_hash(run) or 'not recorded'}"
    return text


def _board(protocol: Protocol, content: str, runs: list[Record], oracle: bool) -> Board:
    shared = {}
    trained = [run for run in runs if not run.external]
    if trained:
        preset = min(multimode(run.preset for run in trained))
        shared = {**common([_asked(run) for run in trained]), "preset": preset}
    requests = bucket(runs, lambda run: (run.method, run.prior, run.refine, as_text(_asked(run))))
    groups = [group for alike in requests.values() for group in _groups(alike, shared, oracle)]
    groups = sorted(_under_given_names(groups), key=lambda group: (group.entry, group.dataset))
    return Board(protocol, content, shared, groups)


def _under_given_names(groups: list[Group]) -> Iterator[Group]:
    """A name stands for the method and its settings, except those that tell namesakes apart."""

    def named(group: Group) -> Group:
        if not group.given_name:
            return group
        traits = {PLUGIN: group.entry.method, **group.traits}
        if group.runs[0].refine:
            traits["refined"] = True
        return replace(group, entry=group.entry._replace(method=group.given_name), traits=traits)

    by_name = bucket(map(named, groups), lambda g: (g.entry.method, g.entry.prior, g.dataset))
    for namesakes in by_name.values():
        telling = varying([group.traits for group in namesakes])
        for group in namesakes:
            variant = group.variant(telling) if group.given_name else group.entry.variant
            yield replace(group, entry=group.entry._replace(variant=variant))


def _groups(runs: list[Record], shared: dict[str, Any], oracle: bool) -> Iterator[Group]:
    """Rows for runs that were asked for in the same way, told apart by whatever else differs."""
    asked = _asked(runs[0])
    unshared = dict(item for item in asked.items() if item not in shared.items())
    one_source = runs[0].external or len({run.source_hash for run in runs}) == 1
    # A preset's values depend on the data set, so they are compared within one.
    for dataset, same_data in bucket(runs, dataset_name).items():
        usual = common([_traits(run, oracle) for run in same_data])
        members, traits = defaultdict(list), {}
        for run in same_data:
            own = {key: value for key, value in _traits(run, oracle).items() if key not in usual}
            if not one_source:
                own[SOURCE] = run.source_hash[:8]
            entry = Entry(
                run.oracle_prior,
                run.transductive,
                run.method,
                run.prior,
                _variant({**unshared, **own}, run.refine),
                run.external,
                ignores_shots=run.shots > 0 and not run.uses_shots,
            )
            members[entry].append(run)
            traits[entry] = {**asked, **own}
        for entry, found in members.items():
            yield Group(entry, dataset, _one_per_seed(found), traits[entry])


def _variant(traits: Mapping[str, Any], refined: bool) -> str:
    return ", ".join(filter(None, ["refined" if refined else "", describe(traits)]))


def _asked(run: Record) -> dict[str, Any]:
    return {} if run.external else {"preset": run.preset, **dict(sorted(run.overrides.items()))}


def resolved_settings(run: Record) -> dict[str, Any]:
    of_prior = {f"{run.prior}.{key}": value for key, value in run.prior_settings.items()}
    return dict(sorted({**run.settings, **of_prior}.items()))


def _traits(run: Record, oracle: bool) -> dict[str, Any]:
    if run.external:
        return {}
    # The dashes keep flags apart from a plugin's settings of the same names.
    found = {**resolved_settings(run), "--device": run.device, "--precision": run.precision}
    if run.shares_hash:
        found["first-shares"] = run.shares_hash[:6]
    if oracle:
        found["--eval-every"] = run.eval_every
    return found


def common(mappings: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    return {
        key: value
        for key, value in next(iter(mappings), {}).items()
        if all(key in other and other[key] == value for other in mappings)
    }


def varying(mappings: Sequence[Mapping[str, Any]]) -> set[str]:
    return {key for mapping in mappings for key in mapping} - common(mappings).keys()


def _one_per_seed(runs: list[Record]) -> list[Record]:
    kept = []
    for repeats in bucket(runs, lambda run: run.seed).values():
        *older, newest = sorted(repeats, key=lambda run: (run.finished.timestamp(), run.id))
        for run in older:
            log.warning(f"Run {run.id} is left out: {newest.id} is a later run of the same seed.")
        kept.append(newest)
    return kept
