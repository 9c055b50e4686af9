"""Measures the names-only methods. docs/reference/performance.md has the results."""

import time
from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
import torch
import typer
from torch import Tensor

import zslbench
from zslbench.data import Dataset
from zslbench.engine import unit
from zslbench.runner.execution.estimate import peak_gb
from zslbench_plugins.methods.stata import StatA
from zslbench_plugins.names.mixture import predicted_counts

app = typer.Typer(no_args_is_help=True, add_completion=False)


class DirectStatA(StatA):
    """The equations as they are written, with arrays of rows × classes × dimensions."""

    def start(self, x: Tensor, y_hat: Tensor) -> None:
        self.means = self.task.class_vectors
        self.anchor_variances = torch.einsum("ik,ikj->j", y_hat, self._squares(x)) / len(x)
        self.variances = self.anchor_variances.expand_as(self.means)

    def log_likelihood(self, x: Tensor) -> Tensor:
        return -0.5 * (self._squares(x).div_(self.variances).sum(2) + self.variances.log().sum(1))

    def fit(self, x: Tensor, z: Tensor) -> None:
        t, n = self.task.class_vectors, predicted_counts(z)[:, None]
        beta = n / (n + 1)
        self.means = unit(beta * unit((z / z.sum(0)).T @ x) + (1 - beta) * t)
        of_rows = self._squares(x).mul_(z[..., None]).sum(0) / z.sum(0)[:, None]
        self.variances = beta * of_rows + (1 - beta) * (
            self.anchor_variances + (t - self.means) ** 2
        )

    def _squares(self, x: Tensor) -> Tensor:
        return (x[:, None] - self.means).square_()


def timed(work: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[float, Any]:
    began = time.process_time()
    result = work(*arguments, **options)
    return time.process_time() - began, result


def method_alone(kind: type[StatA], data: Dataset, **settings: Any) -> Tensor:
    """The pool's class probabilities, with no runner around the method."""
    x, t = torch.from_numpy(data.features), torch.from_numpy(data.class_vectors)
    classes, none = torch.arange(len(t)), torch.arange(0)
    task = zslbench.Task(
        x[:0], none, t, none, classes, none, x, classes, known_x=x[:0], known_y=none
    )
    method = kind(task, kind.resolve(overrides=settings))
    method.build()
    method.prepare()
    method.train_epoch(0, None)
    return method.answers.softmax(1)


def accuracy(z: Tensor, data: Dataset) -> float:
    return 100 * float(np.mean(z.argmax(1).numpy() == data.labels))


def synthetic(rows: int, classes: int, dimensions: int) -> Dataset:
    """Overlapping classes, whose names lie apart from all rows, as in a vision-language model."""
    torch.manual_seed(0)
    labels = torch.randint(classes, (rows,))
    row_side, name_side, centres = unit(torch.randn(classes + 2, dimensions)).split([1, 1, classes])
    x = torch.randn(rows, dimensions).mul_(0.1).add_(0.4 * centres[labels]).add_(row_side)
    names = 0.1 * (centres + 0.5 * unit(torch.randn_like(centres))) + name_side

    names -= (names @ row_side.T - 0.2) * row_side  # so that no name is nearer to every row
    return zslbench.from_arrays(x, labels, names, names_only=True)


@app.command()
def speed(dataset: str, repeats: int = 5) -> None:
    """StatA against its direct form, taking turns."""
    data = zslbench.load_dataset(dataset)
    turns = [
        [timed(method_alone, kind, data) for kind in (StatA, DirectStatA)] for _ in range(repeats)
    ]
    ours, direct = np.median([[seconds for seconds, _ in turn] for turn in turns], axis=0)
    gap = (turns[0][0][1] - turns[0][1][1]).abs().max()
    print(f"stata {ours:.3f} s, direct {direct:.3f} s: {direct / ours:.1f} times as fast")
    print(f"The largest difference in z is {gap:.0e}.")


@app.command()
def memory(
    method: str,
    settings: Annotated[list[str] | None, typer.Option("--set")] = None,
    rows: int = 50_000,
    classes: int = 1000,
    dimensions: int = 512,
) -> None:
    """The peak memory of this process, which makes the data and does one whole run."""
    data = synthetic(rows, classes, dimensions)
    given = dict(setting.split("=") for setting in settings or ())
    seconds, model = timed(zslbench.fit, data, method, settings=given, device="cpu")
    peak = peak_gb(torch.device("cpu"))
    print(f"{method}: {peak:.2f} GB, {seconds:.0f} s, T1 {model.record.last.t1:.1f}")


@app.command()
def search(sources: list[str], exact_up_to: int = 130_000, dimensions: int = 32) -> None:
    """StatA with FAISS and with the exact search, on data sets or on so many synthetic rows."""
    for source in sources:
        is_count = source.isdecimal()
        data = synthetic(int(source), 20, dimensions) if is_count else zslbench.load_dataset(source)
        zero_shot = torch.from_numpy(data.features @ data.class_vectors.T)
        results = [f"nearest {accuracy(zero_shot, data):.2f}"]
        for how in ("faiss", "exact")[: 1 + (len(data.features) <= exact_up_to)]:
            seconds, z = timed(method_alone, StatA, data, search=how)
            results.append(f"{how} {accuracy(z, data):.2f} in {seconds:.1f} s")
        print(f"{source}: {', '.join(results)}", flush=True)


if __name__ == "__main__":
    torch.set_num_threads(1)
    app()
