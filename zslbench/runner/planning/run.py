"""One checked run, and what follows from its flags."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from zslbench.api import ClassName, Method, Prior
from zslbench.data.dataset import Dataset
from zslbench.data.split import Split, split_rows
from zslbench.errors import InputError, RunError
from zslbench.records import NO_PRIOR
from zslbench.registry import describe_error
from zslbench.runner.metrics import checked_shares
from zslbench.runner.planning import identity
from zslbench.runner.planning.grid import Shared, Spec


@dataclass(frozen=True, eq=False)
class Run:
    spec: Spec
    """With every default resolved. Its `set` is what differs from the preset."""
    data: Dataset
    data_hash: str
    split: Split
    """The first of its pools."""
    method: type[Method]
    settings: Any
    prior: type[Prior] | None
    prior_settings: Any
    initial_shares: list[float] | None
    code: identity.Code
    validation: "Run | None" = None
    """The same run on validation classes, if the data allows one. It is trained only if needed."""

    @cached_property
    def id(self) -> str:
        return identity.run_id(
            self.data.origin.name,
            self.method.name,
            self.prior_name,
            self.seed,
            content=self.data_hash,
            settings=[each.as_json() for each in (self.settings, self.prior_settings) if each],
            shares=self.initial_shares,
            flags=identity.deciding_flags(self.spec, self.split),
            device=self.spec.device.partition(":")[0],
            source=self.code.hash,
            validation=self.offset_from and self.offset_from.id,
        )

    @property
    def offset_from(self) -> "Run | None":
        """The validation run, if it has to choose this one's offset."""
        return self.validation if self.spec.calibrate else None

    @property
    def seed(self) -> int:
        return self.spec.seed

    @property
    def epochs(self) -> int:
        return getattr(self.settings, "epochs", 1)

    @property
    def warmup(self) -> int:
        """How many of the first epochs get no prior."""
        return self.method.warmup_epochs(self.settings, self.prior) if self.prior else 0

    @property
    def prior_name(self) -> str:
        return self.prior.name if self.prior else NO_PRIOR

    @property
    def estimates_prior(self) -> bool:
        return self.prior is not None and self.prior.is_estimated()

    @property
    def transductive(self) -> bool:
        return self.method.uses_pool(self.settings)

    @property
    def uses_shots(self) -> bool:
        return self.method.uses_shots and bool(self.spec.shape.shots or len(self.data.known))

    @property
    def tuned_on(self) -> dict[str, str]:
        return self._tuned_in(self.spec)

    def _tuned_in(self, flags: Shared) -> dict[str, str]:
        return flags.tuned_on.get(self.method.name, {}) | flags.tuned_on.get(self.prior_name, {})

    @property
    def trainings(self) -> int:
        """One for each draw, unless the method sees nothing that differs between them."""
        return self.spec.shape.draws if self.transductive or self.uses_shots else 1

    @property
    def data_label(self) -> str:
        """The data set, with whatever sets this run's pool apart from the standard one."""
        origin, notes = self.data.origin, self.spec.shape.notes()
        notes = ["synthetic", *notes] if origin.synthetic else notes
        return f"{origin.name} ({', '.join(notes)})" if notes else origin.name

    def memory_advice(self) -> str:
        rows = len(self.split.train) + len(self.split.pool)
        return self.method.memory_advice(self.settings, rows, len(self.split.classes))

    def splits(self) -> list[Split]:
        """One for each draw."""
        shape = self.spec.shape
        later = [split_rows(self.data, shape, self.seed, draw) for draw in range(1, shape.draws)]
        return [self.split, *later]

    def with_extras(self, other: Shared) -> Self:
        """The same run, which also keeps what `other` asks for, and its name if it has none."""
        own = self.spec
        spec = own.changed(
            diagnostics=tuple(dict.fromkeys([*own.diagnostics, *other.diagnostics])),
            save_model=own.save_model or other.save_model,
            keep_rows=own.keep_rows or other.keep_rows,
            name=own.name or other.name,
            tuned_on={self.method.name: self._tuned_in(own) | self._tuned_in(other)},
        )
        return replace(self, spec=spec)

    def __str__(self) -> str:
        prior = f" + {self.prior.name}" if self.prior else ""
        refined = ", refined," if self.spec.refine else ""
        return f"{self.method.name}{prior}{refined} on {self.data_label}, seed {self.seed}"


def distinct(runs: Iterable[Run]) -> list[Run]:
    """A run that is asked for twice is made once, and keeps all that either asks for."""
    by_id: dict[str, Run] = {}
    for run in runs:
        by_id[run.id] = by_id[run.id].with_extras(run.spec) if run.id in by_id else run
    return list(by_id.values())


def initial_shares(prior: type[Prior], settings: Any, data: Dataset, split: Split) -> list[float]:
    classes = split.classes[split.pool_classes]
    names = [ClassName(data.class_labels[c], data.class_names[c]) for c in classes]
    try:
        if not prior.oracle:
            shares = prior(settings).initial(names)
        elif split.pool_counts is not None:
            shares = prior(settings).from_counts(split.pool_counts.tolist())
        else:
            raise InputError(
                f"The prior {prior.name} needs the label of every row of the pool, and "
                f"{data.origin.name} has {len(data.unlabelled)} unlabelled rows."
            )
        return checked_shares(shares, len(classes), f"The prior {prior.name}")
    except (InputError, RunError) as error:
        raise InputError(str(error)) from None
    except Exception as error:
        raise InputError(f"The prior {prior.name} failed: {describe_error(error)}") from error
