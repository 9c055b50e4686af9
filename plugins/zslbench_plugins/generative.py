"""The base of any method that generates rows: a GAN, a flow, a diffusion model."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import ClassVar, Literal

from zslbench import TrainingSettings, setting
from zslbench.api.lazy import Tensor, engine, torch
from zslbench_plugins.embedding import (
    Components,
    Embedded,
    EmbeddingSettings,
    Whiten,
    pca_setting,
    whiten_setting,
)

# With n_syn=0: the fewest synthetic rows a class, and the classifier's largest batch.
FEWEST_ROWS, LARGEST_BATCH = 50, 200
CHUNK_ROWS = 2048


class GenerativeSettings(EmbeddingSettings, TrainingSettings):
    """The defaults suit a small generator on a CPU, so a new method needs no preset."""

    pca: Components = pca_setting("auto")
    whiten: Whiten = whiten_setting(True)
    sphere: bool = setting(True, "Real and fake rows have unit length, not a range of 0 to 1")
    attribute_pca: int = setting(96, "Principal components kept of class vectors; 0 is off", ge=0)
    n_syn: int = setting(0, "Synthetic rows per unseen class; 0 uses syn_ratio", ge=0)
    syn_ratio: float = setting(4.0, "With n_syn=0: n_syn over a seen class's mean size", gt=0)
    lr_cls: float = setting(2e-2, "Classifier's learning rate", gt=0)
    cls_epochs: int = setting(3, "Classifier's epochs", ge=1)
    n_syn_gzsl: int = setting(0, "n_syn over all classes; 0 is the same", "code", ge=0)
    lr_cls_gzsl: float = setting(0.0, "lr_cls over all classes; 0 is the same", "code", ge=0)
    cls_epochs_gzsl: int = setting(0, "cls_epochs over all classes; 0 is the same", "code", ge=0)
    engine: Literal["tuned", "plain"] = setting("tuned", "plain is autograd and torch.optim")


class Generative(Embedded):
    """Write `sample` and `train_epoch`, and call `super()` first in any `build` or `prepare`.

    This class embeds the rows, and trains the final classifiers on what `sample` gives.
    """

    Settings = GenerativeSettings
    memory_settings: ClassVar[tuple[str, ...]] = ("n_syn", "pca")
    not_saved: ClassVar[tuple[str, ...]] = ("visual_width", "attribute_width")

    visual_width: int
    attribute_width: int
    vectors: Tensor
    """The class vectors after preprocessing: classes × `attribute_width`."""

    # Properties, so that a checkpoint holds these rows and a saved model does not.

    @property
    def labelled_rows(self) -> Tensor:
        """From `prepare` on, `task.x` as the generator should imitate it: rows × `visual_width`."""
        return self._labelled_rows

    @property
    def pool_rows(self) -> Tensor:
        """Likewise `task.pool`. An inductive method has no rows here."""
        return self._pool_rows

    @abstractmethod
    def sample(self, a: Tensor) -> Tensor:
        """One synthetic row, like those of `labelled_rows`, for each row of `vectors` in `a`."""

    def build(self) -> None:
        super().build()
        self.minmax = engine.MinMax()
        self.vectors = self.task.class_vectors.clone()
        if self.settings.attribute_pca:
            projection = engine.Projection(self.settings.attribute_pca)
            projection.fit([self.vectors])
            self.vectors = projection(self.vectors)
        self.visual_width, self.attribute_width = self.projected_width, self.vectors.shape[1]
        self.zsl_head, self.gzsl_head = self.kit.softmax(), self.kit.softmax()

    def prepare(self) -> None:
        super().prepare()
        task = self.task
        if not self.settings.sphere:
            chunks = map(self.project, task.x.split(CHUNK_ROWS))
            self.minmax.fit(torch.cat([torch.stack([x.amin(0), x.amax(0)]) for x in chunks]))
        self._labelled_rows = engine.in_chunks(self.visual, task.x)
        self._pool_rows = self.labelled_rows[:0]
        if task.pool is not None:
            self._pool_rows = engine.in_chunks(self.visual, task.pool)

    @property
    def kit(self) -> "engine.Kit":
        return engine.KITS[self.settings.engine]

    def visual(self, x: Tensor) -> Tensor:
        """Raw rows in the space that the generator imitates."""
        return (engine.unit if self.settings.sphere else self.minmax)(self.project(x))

    def features(self, x: Tensor) -> Tensor:
        """φ: the classifier's input, for real and synthetic visual rows alike."""
        return x

    def embed(self, x: Tensor) -> Tensor:
        return self.features(self.visual(x))

    def synthesize(self, labels: Tensor) -> Tensor:
        return self.features(self.sample(engine.take_rows(self.vectors, labels)))

    def fit_classifier(self, classes: Tensor) -> Iterator[None]:
        s, task = self.settings, self.task
        n_syn, lr, epochs = s.n_syn, s.lr_cls, s.cls_epochs
        head = self._head(classes)
        if head is self.gzsl_head:
            n_syn, lr = s.n_syn_gzsl or n_syn, s.lr_cls_gzsl or lr
            epochs = s.cls_epochs_gzsl or epochs
        batch_size = n_syn  # as in the authors' code
        if not n_syn:
            n_syn = max(round(s.syn_ratio * len(task.x) / len(task.seen)), FEWEST_ROWS)
            batch_size = min(n_syn, LARGEST_BATCH)
        labels = task.unseen.repeat_interleave(n_syn)
        if head is self.zsl_head:
            real, y = self.labelled_rows[:0], labels - len(task.seen)
        else:
            real, y = self.labelled_rows, torch.cat([task.y, labels])
        is_bf16 = task.precision == "bf16" and s.engine == "tuned"
        with engine.products_in(task.precision, task.device):
            x = self._classifier_rows(real, labels, torch.bfloat16 if is_bf16 else real.dtype)
        return head.fit(x, y, len(classes), lr=lr, epochs=epochs, batch_size=batch_size)

    def _classifier_rows(self, real: Tensor, labels: Tensor, dtype: "torch.dtype") -> Tensor:
        """φ of the real rows, and then of a synthetic row for each label."""
        # Filled in place: at paper size this matrix is the largest thing in memory.
        width = engine.in_chunks(self.features, self.labelled_rows[:1]).shape[1]
        x = real.new_empty(len(real) + len(labels), width, dtype=dtype)
        if len(real):
            engine.in_chunks(self.features, real, out=x[: len(real)])
        engine.in_chunks(self.synthesize, labels, out=x[len(real) :])
        return x

    def score(self, x: Tensor, classes: Tensor) -> Tensor:
        return self._head(classes)(x)

    def _head(self, classes: Tensor) -> "engine.Softmax":
        return self.zsl_head if len(classes) == len(self.task.unseen) else self.gzsl_head
