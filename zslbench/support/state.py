"""Saved models, with no code in the plugin and no pickle."""

from collections.abc import Mapping
from typing import Any, ClassVar

from zslbench.errors import RunError
from zslbench.support.lazy import Tensor, np, torch


class Stateful:
    """An object whose public attributes are its state.

    A saved model has those that are tensors, NumPy arrays, numbers, modules or Stateful objects.
    It has none that starts with an underscore: keep copies of the data there. Modules and
    Stateful parts must exist before their state is loaded. A checkpoint has every attribute.
    """

    training_only: ClassVar[bool] = False
    """Whether a saved model leaves this part out."""
    not_saved: ClassVar[tuple[str, ...]] = ()
    """Attributes that no checkpoint or model holds, since `build` or `prepare` remakes them.

    A subclass's names are added to those of its bases.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        declared = [vars(base).get("not_saved", ()) for base in cls.__mro__]
        lists = [[names] if isinstance(names, str) else names for names in declared]
        cls.not_saved = tuple(dict.fromkeys(name for names in lists for name in names))

    def state_dict(self, training: bool = True) -> dict[str, Tensor]:
        """The state as flat tensors. Without `training`, only what prediction needs."""
        state: dict[str, Tensor] = {}
        for name, value in vars(self).items():
            if name.startswith("_") or name in self.not_saved:
                continue
            if isinstance(value, np.ndarray) and value.dtype.kind not in "biuf":
                raise RunError(
                    f"{type(self).__name__}.{name} is an array of {value.dtype}, and a saved model "
                    "holds only numbers. Start its name with _, or list it in not_saved."
                )
            state |= {f"{name}.{key}": t for key, t in _flatten(value, training).items()}
        return unshared(state)

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        for name, saved in _by_first_name(state).items():
            setattr(self, name, _restore(getattr(self, name, None), saved))


def unshared(state: dict[str, Tensor]) -> dict[str, Tensor]:
    """safetensors takes only contiguous tensors, each with memory of its own."""
    addresses = set()
    for key, tensor in state.items():
        storage = tensor.untyped_storage()
        if storage.data_ptr() in addresses or storage.nbytes() != tensor.nbytes:
            tensor = tensor.clone()
        addresses.add(storage.data_ptr())
        state[key] = tensor.contiguous()
    return state


def _flatten(value: Any, training: bool) -> Mapping[str, Tensor]:
    if isinstance(value, torch.Tensor):
        return {"@tensor": value.detach()}
    if isinstance(value, np.ndarray):
        return {"@array": torch.tensor(value.copy())}
    if isinstance(value, int | float | np.number):
        return {"@number": torch.tensor(np.asarray(value))}
    if isinstance(value, torch.nn.Module):
        return value.state_dict()
    if isinstance(value, Stateful) and (training or not value.training_only):
        return value.state_dict(training)
    return {}


def _restore(current: Any, saved: dict[str, Tensor]) -> Any:
    if "@array" in saved:
        return saved["@array"].cpu().numpy()
    if "@number" in saved:
        return saved["@number"].item()
    if "@tensor" in saved:
        tensor = saved["@tensor"]
        if not isinstance(current, torch.Tensor) or current.shape != tensor.shape:
            return tensor.clone()
        current.detach().copy_(tensor)  # in place, because an optimiser may hold it
    elif current is None:
        raise ValueError("a saved network has no place: create it in build()")
    else:
        current.load_state_dict(saved)
    return current


def _by_first_name(state: Mapping[str, Tensor]) -> dict[str, dict[str, Tensor]]:
    groups: dict[str, dict[str, Tensor]] = {}
    for key, tensor in state.items():
        first, _, rest = key.partition(".")
        groups.setdefault(first, {})[rest] = tensor
    return groups
