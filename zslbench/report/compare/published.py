"""The papers' figures, and which measured runs may be compared with them."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, ValidationError

from zslbench.data.standard import FINGERPRINTS
from zslbench.errors import InputError, unknown
from zslbench.records import NO_PRIOR, Part, Record, Scores
from zslbench.report.compare.groups import Entry, Names, as_text, bucket, listed, log
from zslbench.report.compare.protocol import PAPER_FEATURES, Protocol, dataset_name


class Cited(Part):
    """One line of published.csv, or of a file like it. Text is empty where a paper does not say."""

    source: str
    table: str = ""
    method: str
    variant: str = ""
    """Empty but for an ablation."""
    plugin: str = ""
    overrides: str = ""
    """The settings that make the plugin run this ablation."""
    setting: Literal["inductive", "transductive", ""] = ""
    prior: str = ""
    features: str = ""
    semantics: str = ""
    dataset: str
    doubtful: str = ""
    """The metrics whose printed figures look wrong, as the note explains."""
    note: str = ""
    oracle_prior: bool = Field(False, validation_alias="oracle")
    scores: Scores
    is_users: bool = Field(False, exclude=True)

    @classmethod
    def of(cls, cells: Mapping[str, Any]) -> Self:
        filled = {key: cell for key, cell in cells.items() if cell not in ("", "-", "–")}
        return cls.model_validate({**filled, "scores": filled})

    @property
    def inputs(self) -> str:
        features, semantics = self.features or "unstated", self.semantics or "unstated"
        return f"features {features}, class vectors {semantics}"

    @property
    def entry(self) -> Entry:
        """Its row, labelled with any unusual features and class vectors."""
        inputs = self.features, self.semantics
        variant = ", ".join(part for part in inputs if part not in ("", PAPER_FEATURES, "att"))
        is_transductive = self.setting == "transductive"
        return Entry(self.oracle_prior, is_transductive, self.method, self.prior, variant)

    @property
    def experiment(self) -> tuple[object, ...]:
        """The lines that agree in this make one row."""
        return self.source, self.oracle_prior, self.setting, self.entry

    def value(self, metric: str) -> float | None:
        return getattr(self.scores, metric)

    def is_doubtful(self, metric: str) -> bool:
        return metric in self.doubtful.split()

    def passes(self, field: str, wanted: Sequence[str]) -> bool:
        """What a user's own line leaves unstated does not rule it out."""
        return getattr(self, field) in wanted or (self.is_users and not getattr(self, field))

    def renamed(self, names: Names) -> Self:
        keys = ("method", "prior", "dataset")
        return self.model_copy(update={key: names[getattr(self, key)] for key in keys})


@cache
def cited_figures() -> Sequence[Cited]:
    text = files(__package__).joinpath("published.csv").read_text(encoding="utf-8")
    return list(map(Cited.of, csv.DictReader(text.splitlines())))


def read_cited(path: Path, datasets: Iterable[str]) -> list[Cited]:
    """`--cite`: a user's own table. It may spell the names of `datasets` in any letter case."""
    from zslbench.data.formats.tables import read_table

    texts = Cited.model_fields.keys() - {"oracle_prior", "scores", "is_users"} | {"oracle"}
    table = read_table(path, [*texts, *Scores.model_fields], required=("method", "dataset"))
    for name in table.numbers(()).columns or ():
        raise unknown(f"column of {path}", name, Scores.model_fields)
    spellings = {name.casefold(): name for name in datasets}
    lines, figures = [], dict[tuple[object, ...], float]()
    for at, values in enumerate(zip(*table.texts.values(), strict=True)):
        cells: dict[str, Any] = dict(zip(table.texts, values, strict=True))
        setting, variant = cells.get("setting", "").casefold(), cells.pop("variant", "")
        cells |= {
            "source": cells.get("source") or path.stem,
            "method": f"{cells['method']} ({variant})" if variant else cells["method"],
            "dataset": spellings.get(cells["dataset"].casefold(), cells["dataset"]),
            "setting": setting,
            "prior": cells.get("prior") or NO_PRIOR * (setting == "inductive"),
            "oracle": cells.get("oracle") or cells.get("prior") == "gt",
        }
        try:
            line = Cited.of({**cells, "is_users": True})
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(f"{table.where(at, str(first['loc'][-1]))}: {first['msg']}.") from None
        for metric, value in line.scores.model_dump(exclude_none=True).items():
            if not 0 <= value <= 100:
                raise InputError(f"{table.where(at, metric)}: {value:g} is not a percentage.")
            if figures.setdefault((line.experiment, line.dataset, metric), value) != value:
                raise InputError(f"{table.where(at, metric)}: an earlier row has another figure.")
        lines.append(line)
    if absent := sorted({line.dataset for line in lines} - set(spellings.values())):
        log.warning(f"{path} cites {listed(absent)}, on which there is no run.")
    if not figures:
        raise InputError(f"{path} has no figure in a column {', '.join(Scores.model_fields)}.")
    return lines


def each_method_once(lines: Sequence[Cited], plugins: set[str]) -> list[Cited]:
    """The user's lines, and the other methods of the one paper that lists most of `plugins`."""
    users = [line for line in lines if line.is_users]
    papers = bucket(
        (line for line in lines if not line.is_users), lambda line: line.source
    ).values()
    paper = max(papers, key=lambda own: len(plugins & {line.plugin for line in own}), default=[])
    taken = {line.method.casefold() for line in users}
    return [line for line in paper if line.method.casefold() not in taken] + users


def counterpart(run: Record, metric: str) -> Cited | None:
    """The published line with a sound figure for the same experiment as `run`, if there is one."""
    dataset = dataset_name(run)
    # The attributes are the only published class vectors that anyone else can get.
    is_standard = Protocol.of(run) == Protocol() and not (run.refine or run.external)
    if not is_standard or run.data.fingerprint != FINGERPRINTS.get(dataset):
        return None
    lines = cited_figures()
    switches = {pair.partition("=")[0] for line in lines for pair in line.overrides.split()}
    changed = {f"{key}={as_text(run.overrides[key])}" for key in switches & run.overrides.keys()}
    setting = "transductive" if run.transductive else "inductive"
    wanted = (run.data.features, run.data.semantics, dataset, setting, run.prior)
    for line in lines:
        if (
            line.plugin == run.method
            and (line.features, line.semantics, line.dataset, line.setting, line.prior) == wanted
            and set(line.overrides.split()) == changed
            and bool(line.variant) == bool(changed)
            and line.value(metric) is not None
            and not line.is_doubtful(metric)
        ):
            return line
    return None
