"""Zero-shot learning by synthesis: generate unseen rows, then train a classifier on them."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Literal

from zslbench import TrainingSettings, setting
from zslbench.api.lazy import Tensor, engine, torch
from zslbench_plugins.embedding import Embedded, EmbeddingSettings

# With n_syn=0: the fewest synthetic rows a class, and the classifier's largest batch.
FEWEST_ROWS, LARGEST_BATCH = 50, 200
CHUNK_ROWS = 2048


class SynthesisSettings(EmbeddingSettings, TrainingSettings):
    sphere: bool = setting(False, "Real and fake rows have unit length, not a range of 0 to 1")
    attribute_pca: int = setting(0, "Principal components kept of class vectors; 0 is off", ge=0)
    noise: int = setting(
        0, "Noise's width; 0 is the class vectors', or the rows' with linear_weight", "code", ge=0
    )
    n_syn: int = setting(300, "Synthetic rows per unseen class; 0 uses syn_ratio", "code", ge=0)
    syn_ratio: float = setting(4.0, "With n_syn=0: n_syn over a seen class's mean size", gt=0)
    lr_cls: float = setting(1e-3, "Classifier's learning rate", "code", gt=0)
    cls_epochs: int = setting(25, "Classifier's epochs", "code", ge=1)
    n_syn_gzsl: int = setting(0, "n_syn over all classes; 0 is the same", "code", ge=0)
    lr_cls_gzsl: float = setting(0.0, "lr_cls over all classes; 0 is the same", "code", ge=0)
    cls_epochs_gzsl: int = setting(0, "cls_epochs over all classes; 0 is the same", "code", ge=0)
    engine: Literal["tuned", "plain"] = setting("tuned", "plain is autograd and torch.optim")


class Synthesis(Embedded):
    """Everything but the generator: the feature space, synthetic rows and the final classifiers."""

    def build(self) -> None:
        super().build()
        s, task = self.settings, self.task
        self._kit = engine.KITS[s.engine]
        self._width = self.projected_width
        self.minmax = engine.MinMax()

        self.vectors = task.class_vectors.clone()
        if s.attribute_pca:
            projection = engine.Projection(s.attribute_pca)
            projection.fit([self.vectors])
            self.vectors = projection(self.vectors)
        self._attributes = self.vectors.shape[1]
        self._noise = s.noise or self._attributes
        self.zsl_head, self.gzsl_head = self._kit.softmax(), self._kit.softmax()

    def prepare(self) -> None:
        super().prepare()
        task = self.task
        if not self.settings.sphere:
            chunks = map(self.project, task.x.split(CHUNK_ROWS))
            self.minmax.fit(torch.cat([torch.stack([x.amin(0), x.amax(0)]) for x in chunks]))
        self._x = engine.in_chunks(self.visual, task.x)
        self._pool = None if task.pool is None else engine.in_chunks(self.visual, task.pool)

    def visual(self, x: Tensor) -> Tensor:
        """Raw rows in the space that the generator imitates."""
        return (engine.unit if self.settings.sphere else self.minmax)(self.project(x))

    def features(self, x: Tensor) -> Tensor:
        """φ: the classifier's input, for real and synthetic visual rows alike."""
        return x

    def noise(self, a: Tensor) -> Tensor:
        return torch.randn(*a.shape[:-1], self._noise, device=a.device, dtype=a.dtype)

    @abstractmethod
    def sample(self, a: Tensor) -> Tensor:
        """One synthetic visual row per class vector."""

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
            real, y = self._x[:0], labels - len(task.seen)
        else:
            real, y = self._x, torch.cat([task.y, labels])
        is_bf16 = task.precision == "bf16" and head.takes_bf16()
        with engine.products_in(task.precision, task.device):
            x = self._classifier_rows(real, labels, torch.bfloat16 if is_bf16 else real.dtype)
        return head.fit(x, y, len(classes), lr=lr, epochs=epochs, batch_size=batch_size)

    def _classifier_rows(self, real: Tensor, labels: Tensor, dtype: "torch.dtype") -> Tensor:
        """φ of the real rows, and then of a synthetic row for each label."""
        # Filled in place: at paper size this matrix is the largest thing in memory.
        width = engine.in_chunks(self.features, self._x[:1]).shape[1]
        x = real.new_empty(len(real) + len(labels), width, dtype=dtype)
        if len(real):
            engine.in_chunks(self.features, real, out=x[: len(real)])
        engine.in_chunks(self.synthesize, labels, out=x[len(real) :])
        return x

    def score(self, x: Tensor, classes: Tensor) -> Tensor:
        return self._head(classes)(x)

    def _head(self, classes: Tensor) -> "engine.Softmax":
        return self.zsl_head if len(classes) == len(self.task.unseen) else self.gzsl_head
