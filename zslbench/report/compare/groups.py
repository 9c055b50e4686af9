"""Which runs are averaged together, and which are ranked together."""

import json
import logging
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from statistics import fmean, multimode
from typing import Any, NamedTuple, TypeVar

from pydantic import TypeAdapter

from zslbench.records import Record, precedence
from zslbench.report.compare.protocol import PAPER_FEATURES, Protocol, dataset_name
from zslbench.support.hashes import bytes_hash

log = logging.getLogger("zslbench")

Item = TypeVar("Item")
Key = TypeVar("Key")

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
    given_name: str | None = None
    """From `run --name`, which need not have been given for every seed."""
    left_out: Sequence[Record] = ()
    """Its seeds that failed, or that only repeated another."""

    @property
    def failed_seeds(self) -> list[int]:
        return [run.seed for run in self.left_out if run.failure]

    @property
    def is_labelled_refined(self) -> bool:
        """A row with a name has that among its traits instead."""
        return self.runs[0].refine and not self.given_name

    def variant(self, keys: Collection[str]) -> str:
        """A label from these of its traits."""
        shown = describe({key: value for key, value in self.traits.items() if key in keys})
        return ", ".join(filter(None, ["refined" * self.is_labelled_refined, shown]))

    def relabelled(self, **changes: Any) -> "Group":
        return replace(self, entry=self.entry._replace(**changes))

    def values(self, metric: str, select: str = "last") -> list[float]:
        return known(figure_of(run, metric, select) for run in self.runs)

    def mean(self, metric: str, select: str = "last") -> float | None:
        return mean(self.values(metric, select))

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
    failed: Sequence[Group] = ()
    """The rows that have no figure on a data set, because every seed failed."""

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
    parts = _parts(records, oracle)
    rows = bucket(chain(*parts.values()), lambda group: (group.entry.method, group.entry.prior))
    programs = {row: _programs(groups) for row, groups in rows.items()}
    found = [_board(*task, groups, programs) for task, groups in parts.items()]
    for board in found:
        if not board.groups:
            log.warning(f"Every run failed on {board.title(board.failed[0].dataset)}.")
    return [board for board in found if board.groups]


def all_groups(records: Iterable[Record], oracle: bool) -> list[Group]:
    """Those that failed too, and without their labels."""
    return list(chain(*_parts(records, oracle).values()))


def figure_of(run: Record, metric: str, select: str = "last") -> float | None:
    """A score, or a diagnostic that a study asked for."""
    if metric == "ape":
        return mean(run.diagnostics["ape"])
    if metric == "attribute_error":
        return run.history[-1].attribute_error
    if run.external and select != "last":  # its other epochs are not known
        return None
    figure: float | None = getattr(getattr(run, select), metric)
    return figure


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


def by_text(pairs: Iterable[tuple[str, Key]]) -> dict[Key, str]:
    """From pairs of a subject and a text: each text once, with a list of its subjects."""
    subjects: dict[Key, dict[str, None]] = defaultdict(dict)
    for subject, text in pairs:
        subjects[text][subject] = None
    return {text: listed(names) for text, names in subjects.items()}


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
    return text if len(text) <= LONGEST_VALUE else f"#{bytes_hash(text.encode(), 6)}"


def validation_hash(run: Record) -> str | None:
    """Of the validation classes, or None if the record does not say which they are."""
    labels = run.validation
    if run.split == "val":
        pairs = zip(run.classes.labels, run.classes.seen, strict=True)
        labels = [label for label, seen in pairs if not seen]
    return bytes_hash(as_text(sorted(labels)).encode(), 12) if labels else None


def _parts(records: Iterable[Record], oracle: bool) -> dict[tuple[Protocol, str], list[Group]]:
    return {
        (protocol, content): _groups(part, oracle)
        for protocol, runs in _by_task(list(records)).items()
        for content, part in _by_content(runs).items()
    }


def _by_task(runs: list[Record]) -> dict[Protocol, list[Record]]:
    """Other code balances its classes as it likes, so it meets calibrated rows and others alike."""
    own = {(Protocol.of(run), dataset_name(run)) for run in runs if not run.external}
    tasks = defaultdict(list)
    for run in runs:
        task = Protocol.of(run)
        both = [task, task._replace(calibrated=True)] if run.external else []
        for joined in [each for each in both if (each, dataset_name(run)) in own] or [task]:
            tasks[joined].append(run)
    return dict(sorted(tasks.items()))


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


def _programs(groups: Sequence[Group]) -> set[str]:
    """The traits that tell apart the programs behind one name, on whatever data they ran."""
    trained = {(run.method, run.source_hash) for g in groups for run in g.runs if not run.external}
    plugins = {method for method, _ in trained}
    differs = {PLUGIN: len(plugins) > 1, SOURCE: len(trained) > len(plugins)}
    return {trait for trait in differs if differs[trait]}


def _board(
    protocol: Protocol,
    content: str,
    found: Sequence[Group],
    programs: Mapping[tuple[str, str], set[str]],
) -> Board:
    asked = [_asked(run) for group in found for run in group.runs if not run.external]
    shared = common(asked)
    if asked:
        shared["preset"] = min(multimode(own["preset"] for own in asked))
    groups, failed = list[Group](), list[Group]()
    by_name = bucket(found, lambda group: (group.entry.method, group.entry.prior, group.dataset))
    for (name, prior, _), namesakes in by_name.items():
        # A given name stands for the settings, except those that tell namesakes apart.
        telling = varying([group.traits for group in namesakes]) | programs[name, prior]
        for group in namesakes:
            run = group.runs[0]
            if SOURCE in telling and not run.external:
                group = replace(group, traits={**group.traits, SOURCE: run.source_hash[:8]})
            keys = telling if group.given_name else beyond(group.traits, shared)
            home = failed if run.failure else groups
            home.append(group.relabelled(variant=group.variant(keys)))
    groups.sort(key=lambda group: (group.entry, group.dataset))
    return Board(protocol, content, shared, groups, failed)


def _groups(runs: list[Record], oracle: bool) -> list[Group]:
    """Runs that were asked for in the same way are told apart by whatever else differs."""

    def request(run: Record) -> tuple[Any, ...]:
        # A preset's values depend on the data set, so they are compared within one.
        return run.method, run.prior, run.refine, as_text(_asked(run)), dataset_name(run)

    groups = []
    for alike in bucket(runs, request).values():
        # A run that failed may not have read its files yet.
        files = {"files_hash": max(alike, key=precedence).files_hash}
        alike = [run.model_copy(update=files) if run.failure else run for run in alike]
        usual = common([_traits(run, oracle) for run in alike])
        for own in bucket(alike, lambda run: _identity(run, oracle)).values():
            traits = _asked(own[0]) | beyond(_traits(own[0], oracle), usual)
            groups.append(_group(_one_per_seed(own), traits))
    return groups


def _identity(run: Record, oracle: bool) -> str:
    kind = run.source_hash, run.transductive, run.oracle_prior, run.uses_shots
    return as_text([kind, _traits(run, oracle)])


def _group(runs: list[Record], traits: dict[str, Any]) -> Group:
    run = runs[0]
    named = [each for each in runs if each.name]
    name = max(named, key=lambda each: each.updated).name if named else None
    if name:
        traits = {PLUGIN: run.method, **traits, **({"refined": True} if run.refine else {})}
    kind = run.external, run.shots > 0 and not run.uses_shots
    entry = Entry(run.oracle_prior, run.transductive, name or run.method, run.prior, "", *kind)
    counted, left_out = list[Record](), list[Record]()
    for each in runs:
        is_repeat = any(_repeats(each, other) for other in counted)
        (left_out if each.failure or is_repeat else counted).append(each)
    return Group(entry, dataset_name(run), counted or runs, traits, name, left_out)


def _repeats(run: Record, other: Record) -> bool:
    """Whether a method that draws random numbers has drawn the same ones under two seeds."""
    is_calibrated = run.offset is not None
    # The seed also chooses the rows that set an offset, and no offset moves these two figures.
    unmoved = [(each.last.t1, each.last.ausuc) for each in (run, other)]
    if run.own_seed:
        return unmoved[0] == unmoved[1] if is_calibrated else run.last == other.last
    # Only torch's seed is watched, and only on a CPU is training known to be random.
    losses = [[epoch.losses for epoch in each.history] for each in (run, other)]
    answers = unmoved if is_calibrated else [run.predictions_hash, other.predictions_hash]
    is_same = answers[0] == answers[1] and losses[0] == losses[1]
    return is_same and bool(run.predictions_hash) and run.random_training and run.device == "cpu"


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
    if run.files_hash:
        found["files-read"] = run.files_hash[:6]
    if oracle:
        found["--eval-every"] = run.eval_every
    return found


def common(mappings: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    return {
        key: value
        for key, value in next(iter(mappings), {}).items()
        if all(key in other and other[key] == value for other in mappings)
    }


def beyond(traits: Mapping[str, Any], stated: Mapping[str, Any]) -> dict[str, Any]:
    return dict(item for item in traits.items() if item not in stated.items())


def varying(mappings: Sequence[Mapping[str, Any]]) -> set[str]:
    return {key for mapping in mappings for key in mapping} - common(mappings).keys()


def _one_per_seed(runs: list[Record]) -> list[Record]:
    kept = []
    for repeats in bucket(runs, lambda run: run.seed).values():
        *older, newest = sorted(repeats, key=lambda run: (precedence(run), run.id))
        for run in (run for run in older if not run.failure):
            log.warning(f"Run {run.id} is left out: {newest.id} is a later run of the same seed.")
        kept.append(newest)
    return kept
