"""A model that also says how sure it is of each answer, and how novel each row is."""

from __future__ import annotations

import logging
from functools import cached_property, wraps
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from zslbench.api.lazy import Tensor, torch
from zslbench.data.dataset import Indices
from zslbench.data.frames import Direction
from zslbench.errors import InputError
from zslbench.labelling.calibrating import Calibration, Calibrator
from zslbench.labelling.confidence import Temperature, logits_of
from zslbench.labelling.novelty import Novelty
from zslbench.runner.model import loading
from zslbench.runner.model.card import Card
from zslbench.runner.model.model import Model, State, TrainedModel, filled, prefixed, restored
from zslbench.runner.model.scoring import Features, map_rows

if TYPE_CHECKING:
    from pandas import DataFrame

log = logging.getLogger("zslbench")

NOVELTY = "@novelty."
ROUNDING = 1e-3
"""How far a row's novelty may move when it comes in another batch."""


class ConfidentModel(Model):
    @classmethod
    def of(cls, plain: Model) -> Self:
        return cls(**vars(plain))

    @cached_property
    def _judges(self) -> tuple[Calibration, Novelty | None]:
        """Of confidence and of novelty. A plain saved model has neither."""
        on_cpu = {key: tensor.cpu() for key, tensor in self.extras.items()}
        return Calibration(**self.card.calibration or {}), filled(Novelty(), NOVELTY, on_cpu)

    @property
    def calibration(self) -> Calibration:
        return self._judges[0]

    @property
    def _is_calibrated(self) -> bool:
        """As well as its data allows."""
        fitted = self.calibration
        return bool(fitted.validation_classes if self.card.n_seen else fitted.novelty_percentiles)

    def predict(
        self,
        x: Any,
        top: int | None = None,
        reject: float | None = None,
        *,
        vectors_in: Direction | None = None,
    ) -> DataFrame:
        """Class names for rows × features: `zsl` among the unseen classes, `gzsl` among all.

        A data frame's columns are matched by name, if the model's data had names. A square array
        needs `vectors_in`, which is "rows" or "columns".

        Either of `top` and `reject` adds `confidence`, `gzsl_confidence` and `novelty`. `top` is
        how many classes to list for each row. `reject` leaves the most novel rows without a name,
        at the cost of about that share of the rows that have a class.
        """
        from pandas import DataFrame

        check_requests(top, reject)
        if top is None and reject is None:
            return super().predict(x, vectors_in=vectors_in)
        features, task = self._features(x, vectors_in), self.scorer.task
        log.log(logging.INFO if self._is_calibrated else logging.WARNING, self.basis())
        with self.evaluating():
            embedded = self.embed(features)
            zsl, gzsl = self._choices(embedded)
            rankings = {"zsl": self._ranked(embedded, task.unseen, zsl, top or 1)}
            rankings["gzsl"] = rankings["zsl"]
            if self.card.n_seen:
                rankings["gzsl"] = self._ranked(embedded, task.classes, gzsl, top or 1)
            novelty = self._novelty(features, embedded)
        table, runners_up = self._table(zsl, gzsl), {}
        names = np.array([*self.card.class_names, ""], dtype=object)
        for side, confidence in (("zsl", "confidence"), ("gzsl", "gzsl_confidence")):
            found, chances = rankings[side]
            table[confidence] = chances[:, 0]
            for place in range(1, found.shape[1]):
                runners_up[f"{side}_{place + 1}"] = names[found[:, place]]
                runners_up[f"{confidence}_{place + 1}"] = chances[:, place]
        if reject:
            table.loc[novelty > self._threshold(novelty, reject), ["zsl", "gzsl"]] = ""
        return table.join(DataFrame({"novelty": novelty, **runners_up}))

    def probabilities(self, x: Any, *, vectors_in: Direction | None = None) -> DataFrame:
        """Each row's chance of each class, seen or not, under the classes' labels."""
        from pandas import DataFrame

        features, temperature = self._features(x, vectors_in), self._temperature()
        with self.evaluating():
            logits = logits_of(self, self.embed(features), self.scorer.task.classes)
            chances = torch.cat([temperature(each).softmax(1) for each in logits])
        return DataFrame(chances.numpy(), columns=self.card.class_labels)

    def _temperature(self) -> Temperature:
        return self.calibration.gzsl

    def basis(self) -> str:
        """What the confidence rests on."""
        fitted, method = self.calibration, self.card.method
        counts = {"validation classes": fitted.validation_classes, "known rows": fitted.known_rows}
        grounds = " and ".join(f"{count} {what}" for what, count in counts.items() if count)
        if grounds:
            return f"The confidence is calibrated on {grounds}."
        if not self._is_calibrated:
            return f"The confidence is {method}'s own: it is not calibrated on any labelled rows."
        return f"The confidence is an estimate, from {method}'s scores and from the names alone."

    def _ranked(self, embedded: Tensor, classes: Tensor, answers: Indices, top: int) -> Any:
        """Rows × their best classes, the answer first, and the chances. One ruled out is -1."""
        first = len(self.card.class_names) - len(classes)
        temperature = self.calibration.zsl if first else self.calibration.gzsl
        waiting, found, chances = torch.from_numpy(answers)[:, None] - first, [], []
        for logits in logits_of(self, embedded, classes):
            places, waiting = waiting[: len(logits)], waiting[len(logits) :]
            if top > 1:  # the answer wins a tie
                places = logits.scatter(1, places, torch.inf).topk(min(top, len(classes))).indices
            chances.append(temperature(logits).softmax(1).gather(1, places))
            found.append((first + places).masked_fill(logits.gather(1, places).isneginf(), -1))
        return torch.cat(found).numpy(), torch.cat(chances).numpy()

    def _novelty(self, features: Features, embedded: Tensor) -> Any:
        """Without a judge of novelty, it is minus the best score."""
        _, novelty = self._judges
        if novelty:
            rows = np.arange(len(features))
            return map_rows(novelty, features, rows, torch.device("cpu")).double().numpy()
        logits = logits_of(self, embedded, self.scorer.task.classes)
        return -torch.cat([each.amax(1) for each in logits]).numpy()

    def _threshold(self, novelty: Any, rate: float) -> float:
        if self.calibration.novelty_percentiles:
            return np.quantile(self.calibration.novelty_percentiles, 1 - rate) + ROUNDING
        return np.quantile(novelty, 1 - rate, method="higher")

    def _contents(self, keep_rows: bool) -> tuple[Card, State]:
        card, state = super()._contents(keep_rows)
        calibration, novelty = self._judges
        if novelty:
            state |= prefixed(NOVELTY, novelty if keep_rows else novelty.without_rows())
        return card.model_copy(update={"calibration": calibration.model_dump()}), state

    def __getstate__(self) -> tuple[Any, ...]:
        """A pickle has what a saved model has, since networks and steps may not be pickled."""
        card, state = self._contents(keep_rows=self._needs_rows())
        results = {name: vars(self)[name] for name in vars(self).keys() & {"record", "predictions"}}
        return type(self.method), card, {key: state[key].cpu() for key in state}, results

    def __setstate__(self, saved: tuple[Any, ...]) -> None:
        *contents, results = saved
        vars(self).update(vars(restored(*contents)), **results)


class FittedModel(ConfidentModel, TrainedModel):
    """Calibrating may train again, so it waits until a confidence or a saved model is wanted."""

    @cached_property
    def _calibrator(self) -> Calibrator:
        return Calibrator(self)

    @cached_property
    def _judges(self) -> tuple[Calibration, Novelty | None]:
        return super()._judges if self.card.calibration else self._calibrator.with_novelty()

    def _temperature(self) -> Temperature:
        return (self.calibration if self.card.calibration else self._calibrator.confidence).gzsl


@wraps(loading.load_model, assigned=["__doc__"])
def load_model(*args: Any, **options: Any) -> ConfidentModel:
    return ConfidentModel.of(loading.load_model(*args, **options))


def calibrated(trained: TrainedModel) -> ConfidentModel:
    """The model alone, without its run."""
    model = ConfidentModel(trained.method, trained.card, refinement=trained.refinement)
    vars(model)["_judges"] = Calibrator(trained).with_novelty()
    return model


def save_run(trained: TrainedModel, folder: Path) -> None:
    """How `run --save-model` saves. A run is not lost for want of a confidence."""
    model: Model = trained
    try:
        model = calibrated(trained)
    except Exception as error:
        log.warning("%s is saved without a calibrated confidence: %s", trained.run, error)
    model.save(folder, trained.run.spec.keep_rows)
    trained.save_results(folder)


def check_requests(top: int | None, reject: float | None) -> None:
    if top is not None and not (isinstance(top, Integral) and top >= 1):
        raise InputError(f"--top is how many classes to list for each row, 1 or more, not {top!r}.")
    if reject is not None and not (isinstance(reject, Real) and 0 <= reject < 1):
        raise InputError(f"--reject is a share below 1, such as 0.05 for 5%, not {reject!r}.")
