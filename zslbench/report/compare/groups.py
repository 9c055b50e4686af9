"""Which runs are averaged together, and which are ranked together."""

import json
import logging
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean, multimode
from typing import Any, NamedTuple, TypeVar

from zslbench.records import Record, Scores, precedence
from zslbench.report.compare.protocol import Protocol, dataset_name
from zslbench.support.hashes import bytes_hash

log = logging.getLogger("zslbench")

Item = TypeVar("Item")
Key = TypeVar("Key")

LONGEST_VALUE = 24
SOURCE, PLUGIN = "plugin-source", "plugin"
REFINED, SUBMITTED = "refined", "submitted"


class Names(dict[str, str]):
    """From `--rename`. A name that was not changed stands for itself."""

    def __missing__(self, name: str) -> str:
        return name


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


@dataclass(frozen=True, eq=False)
class Group:
    """The runs of one row on one data set. They differ only in their seeds."""

    runs: Sequence[Record]
    protocol: Protocol
    content: str = ""
    """Hashes of the data, where other data has the same names."""
    traits: dict[str, Any] = field(default_factory=dict)
    """The preset, the changed settings, and whatever else tells it from a row like it."""
    given_name: str | None = None
    """From `run --name`, which need not have been given for every seed."""
    left_out: Sequence[Record] = ()
    """Its seeds that failed, or that only repeated another."""
    label: Collection[str] = ()
    """The traits that its row's label shows."""
    names: Names = field(default_factory=Names)

    @property
    def name(self) -> str:
        return self.given_name or self.runs[0].method

    @property
    def dataset(self) -> str:
        return self.names[dataset_name(self.runs[0])]

    @property
    def task(self) -> tuple[Protocol, str, str]:
        """The groups that agree in this are ranked and tested against each other."""
        return self.protocol, self.content, self.dataset

    @cached_property
    def entry(self) -> Entry:
        run = self.runs[0]
        labels = self.names[self.name], self.names[run.prior], self.variant(self.label)
        ignores_shots = run.shots > 0 and not run.uses_shots
        return Entry(run.oracle_prior, run.transductive, *labels, run.external, ignores_shots)

    @property
    def failed_seeds(self) -> list[int]:
        return [run.seed for run in self.left_out if run.failure]

    def variant(self, keys: Collection[str]) -> str:
        shown = [describe({key: value}) for key, value in self.traits.items() if key in keys]
        return ", ".join(self.names[trait] for trait in shown)

    def values(self, metric: str, select: str = "last") -> list[float]:
        return known(figure_of(run, metric, select) for run in self.runs)

    def mean(self, metric: str, select: str = "last") -> float | None:
        return mean(self.values(metric, select))

    @property
    def seconds(self) -> float | None:
        return None if self.entry.external else fmean(run.seconds for run in self.runs)

    @cached_property
    def by_class(self) -> dict[str, dict[str, float]]:
        """The records' lists `zsl`, `gzsl` and `test_rows` by class label, averaged over seeds."""
        lists = [run.classes for run in self.runs]
        return {
            field: means(zip(own.labels, getattr(own, field), strict=True) for own in lists)
            for field in ("zsl", "gzsl", "test_rows")
        }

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
    shared: Mapping[str, Any]
    """The commonest preset, and the changed settings that all rows agree on."""
    groups: Sequence[Group]

    @property
    def datasets(self) -> list[str]:
        return sorted({group.dataset for group in self.groups})

    def title(self) -> str:
        return self.protocol.title(", ".join(self.datasets))

    def caption(self) -> str:
        preset = self.shared.get("preset")
        if preset and any(group.traits.get("preset", preset) != preset for group in self.groups):
            preset += " unless a row names another"
        settings = describe({key: value for key, value in self.shared.items() if key != "preset"})
        parts = [
            f"Features {self.protocol.features}",
            f"class vectors {self.protocol.semantics}",
            self.groups[0].content,
            f"{self.protocol.split} split",
            f"{self.groups[0].runs[0].pool} pool",
            preset and f"preset {preset}",
            settings,
        ]
        return "; ".join(part for part in parts if part) + "."


def boards(
    records: Iterable[Record], oracle: bool = False, names: Names | None = None
) -> list[Board]:
    """Sort runs into boards. `oracle` figures, unlike `last`, depend on --eval-every too."""
    groups = []
    for group in all_groups(records, oracle):
        if group.runs[0].failure:
            row = f"{group.name}+{group.entry.prior} ({describe(group.traits)})"
            log.warning(f"Every seed of {row} failed on {group.protocol.title(group.dataset)}.")
        else:
            groups.append(replace(group, names=names or Names()))
    return [_board(own) for own in bucket(groups, lambda g: (g.protocol, g.content)).values()]


def all_groups(records: Iterable[Record], oracle: bool) -> list[Group]:
    """Those that failed too, and without their labels."""
    groups: list[Group] = []
    for (protocol, _), same_name in _by_task(list(records)).items():
        for content, same_data in _by_content(same_name).items():
            for alike in bucket(same_data, lambda r: as_text([_plugins(r), _asked(r)])).values():
                groups += _groups(alike, protocol, content, oracle)
    for same in bucket(groups, lambda group: _plugins(group.runs[0])).values():
        if len({group.runs[0].source_hash for group in same}) > 1:
            for group in same:
                group.traits[SOURCE] = group.runs[0].source_hash[:8]
    return groups


def telling_traits(columns: Collection[Sequence[Group]], more: Collection[str] = ()) -> set[str]:
    """What makes rows of namesakes: other code, `more`, and whatever varies within a column."""
    telling = varying([g.traits for column in columns for g in column]) & {PLUGIN, SOURCE, *more}
    return telling.union(*(varying([group.traits for group in column]) for column in columns))


def usual(traits: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """The commonest preset, and what all trained rows agree on. Other code has no traits."""
    trained = [own for own in traits if "preset" in own]
    presets = multimode(own["preset"] for own in trained)
    return {"preset": min(presets), **common(trained)} if trained else {}


def _by_task(runs: list[Record]) -> dict[tuple[Protocol, str], list[Record]]:
    """Other code also meets calibrated rows, but only in the figures that no offset moves."""
    own = {(Protocol.of(run), dataset_name(run)) for run in runs if not run.external}
    tasks = defaultdict(list)
    for run in runs:
        protocol, name = Protocol.of(run), dataset_name(run)
        tasks[protocol, name].append(run)
        calibrated = protocol._replace(calibrated=True), name
        if run.external and calibrated in own:
            last = Scores(t1=run.last.t1, acc=run.last.acc)
            tasks[calibrated].append(run.model_copy(update={"last": last}))
    return dict(sorted(tasks.items()))


def _by_content(runs: list[Record]) -> dict[str, list[Record]]:
    """Of one data set's name. Hashes are named only if it stands for more than one content."""
    has_folds = len(set(map(validation_hash, runs)) - {None}) > 1

    def content(run: Record) -> str:
        data, classes = run.data, validation_hash(run) or "not recorded"
        return (
            f"hashes of features {data.features_hash[:12]}, class vectors "
            f"{data.semantics_hash[:12]} and split {data.fingerprint}"
        ) + (f"; validation classes {classes}" if has_folds else "")

    contents = bucket(runs, content)
    return contents if len(contents) > 1 else {"": runs}


def _board(groups: Sequence[Group]) -> Board:
    shared = usual([_asked(run) for group in groups for run in group.runs])
    shared.pop(REFINED, None)
    labelled = []
    for namesakes in bucket(groups, lambda group: (group.name, group.entry.prior)).values():
        # A given name stands for the settings, except those that tell namesakes apart.
        telling = telling_traits(bucket(namesakes, lambda group: group.dataset).values())
        for group in namesakes:
            label = telling if group.given_name else beyond(group.traits, shared)
            labelled.append(replace(group, label=label))
    labelled.sort(key=lambda group: (group.entry, group.dataset))
    return Board(groups[0].protocol, shared, labelled)


def _groups(alike: list[Record], protocol: Protocol, content: str, oracle: bool) -> Iterator[Group]:
    """Runs that were asked for in the same way are told apart by whatever else differs."""

    def identity(run: Record) -> str:
        kind = run.source_hash, run.transductive, run.oracle_prior, run.uses_shots
        return as_text([kind, _traits(run, oracle)])

    # A run that failed may not have read its files yet.
    files = {"files_hash": max(alike, key=precedence).files_hash}
    alike = [run.model_copy(update=files) if run.failure else run for run in alike]
    alike.sort(key=lambda run: (precedence(run), run.id))
    same = common([_traits(run, oracle) for run in alike])
    for own in bucket(alike, identity).values():
        name = next((run.name for run in reversed(own) if run.name), None)
        traits = {PLUGIN: own[0].method} if name else {}
        traits |= _asked(own[0]) | beyond(_traits(own[0], oracle), same)
        counted, left_out = list[Record](), list[Record]()
        for _, run in sorted({run.seed: run for run in own}.items()):  # the latest of each seed
            is_repeat = any(_repeats(run, other) for other in counted)
            (left_out if run.failure or is_repeat else counted).append(run)
        yield Group(counted or left_out, protocol, content, traits, name, left_out)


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


def _plugins(run: Record) -> tuple[str, str, bool]:
    return run.method, run.prior, run.external


def _asked(run: Record) -> dict[str, Any]:
    settings = {"preset": run.preset, **dict(sorted(run.overrides.items()))}
    return ({REFINED: True} if run.refine else {}) | ({} if run.external else settings)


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


def resolved_settings(run: Record) -> dict[str, Any]:
    of_prior = {f"{run.prior}.{key}": value for key, value in run.prior_settings.items()}
    return dict(sorted({**run.settings, **of_prior}.items()))


def validation_hash(run: Record) -> str | None:
    """Of the validation classes, or None if the record does not say which they are."""
    labels = run.validation
    if run.split == "val":
        pairs = zip(run.classes.labels, run.classes.seen, strict=True)
        labels = [label for label, seen in pairs if not seen]
    return bytes_hash(as_text(sorted(labels)).encode(), 12) if labels else None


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


def by_epoch(runs: Sequence[Record], name: str) -> dict[int, list[float]]:
    """A figure in each run, at the epochs at which they all have it."""
    found = defaultdict(list)
    for epoch in (epoch for run in runs for epoch in run.history):
        value = getattr(epoch if name in ("pb", "attribute_error") else epoch.scores, name, None)
        if value is not None:
            found[epoch.epoch].append(value)
    return {epoch: values for epoch, values in found.items() if len(values) == len(runs)}


def bucket(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """The items by key, with the keys in order."""
    buckets: dict[Any, list[Item]] = defaultdict(list)
    for item in items:
        buckets[key(item)].append(item)
    return {name: buckets[name] for name in sorted(buckets)}


def distinct(items: Iterable[Item]) -> list[Item]:
    return list(dict.fromkeys(items))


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


def means(lines: Iterable[Iterable[tuple[Key, float | None]]]) -> dict[Key, float]:
    """For each key, the mean of its values in the lines that have one."""
    values = defaultdict(list)
    for line in lines:
        for key, value in line:
            if value is not None:
                values[key].append(value)
    return {key: fmean(found) for key, found in values.items()}


def as_text(value: Any) -> str:
    """A setting's value as `--set` takes it."""
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, sort_keys=True)


def describe(settings: Mapping[str, Any]) -> str:
    texts = []
    for key, value in settings.items():
        text = as_text(value)
        if len(text) > LONGEST_VALUE:  # values that differ must still get other labels
            text = f"#{bytes_hash(text.encode(), 6)}"
        texts.append(key if key in (REFINED, SUBMITTED) else f"{key}={text}")
    return ", ".join(texts)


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
