"""All that an object holds, as JSON and tensors, and back again.

This does what pickle does, except that a snapshot names no code to run. It is restored into a
target: an object that was built and prepared in the same way, and so has the same parts.
"""

from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Mapping
from io import BytesIO
from itertools import chain, repeat
from types import CellType, FunctionType, ModuleType
from typing import Any
from weakref import ref

import numpy as np

from zslbench.api import Settings, Stateful
from zslbench.api.lazy import Tensor, torch

Node = Any
"""A plain value, or a list that starts with its kind."""

PLAIN = (type(None), bool, int, float, str)
# Targets for the containers that training commonly adds.
BLANKS: dict[str, Any] = {
    kind.__qualname__: kind
    for kind in (list, tuple, dict, set, frozenset, OrderedDict, defaultdict, Counter, deque)
}


class Unsaveable(Exception):
    """Its message names the attribute."""


class Snapshot:
    """`given` tensors are the target's too, so they are referred to and not stored."""

    def __init__(self, root: Any, given: Mapping[str, Tensor]) -> None:
        self.tensors: dict[str, Tensor] = {}
        self.needs_target: set[str] = set()
        """The attributes that cannot be restored unless the target has them."""
        self._storages = {_storage(tensor): name for name, tensor in given.items()}
        self._met: dict[int, tuple[int, Any]] = {}  # holding each object keeps its id its own
        self.tree = self._node(root, "")

    def _node(self, value: Any, path: str) -> Node:
        if type(value) in PLAIN:
            return value
        if _is_fixed(value):
            if not (isinstance(value, type) and value.__qualname__ in BLANKS):
                self.needs_target.add(path)
            return ["fixed", _label(value)]
        if id(value) in self._met:
            return ["same", self._met[id(value)][0]]
        number = len(self._met)
        self._met[id(value)] = number, value
        kind, *content = self._content(value, path)
        return [kind, number, *content]

    def _content(self, value: Any, path: str) -> list[Any]:
        if isinstance(value, Tensor):
            return self._tensor(value, path)
        if isinstance(value, np.ndarray | np.generic | bytes) and np.asarray(value).dtype != object:
            file = BytesIO()
            np.save(file, np.frombuffer(value, np.uint8) if type(value) is bytes else value)
            stored = self._store(torch.from_numpy(np.frombuffer(file.getbuffer(), np.uint8)))
            return ["array", stored, type(value) is bytes, isinstance(value, np.generic)]
        if type(value) in (list, tuple):
            items = [self._node(item, f"{path}[{at}]") for at, item in enumerate(value)]
            return [type(value).__name__, items]
        if type(value) is dict:
            pairs = [
                [self._node(key, f"{path} key {at}"), self._node(item, f"{path}.{_name(key, at)}")]
                for at, (key, item) in enumerate(value.items())
            ]
            return ["dict", pairs]
        if type(value).__qualname__ not in BLANKS:
            self.needs_target.add(path)
        try:
            _, arguments, *state = _reduce(value)
        except Exception:
            raise Unsaveable(f"{path.lstrip('.')}, a {type(value).__name__}") from None
        parts = [self._node(part, path) for part in (arguments, *state)]
        return ["object", type(value).__qualname__, *parts]

    def _tensor(self, value: Tensor, path: str) -> list[Any]:
        if value.layout != torch.strided:
            sparse = value.detach().to_sparse_coo().coalesce()
            parts = self._node((sparse.indices(), sparse.values()), path)
            return ["sparse", parts, list(value.shape), _torch_name(value.layout)]
        # The whole storage is kept, once, so that views of one tensor stay views of it.
        storage = _storage(value)
        if storage not in self._storages:
            self._storages[storage] = self._store(_flat(value).view(torch.uint8))
        learns = value.requires_grad and value.is_leaf
        layout = [list(value.shape), list(value.stride()), value.storage_offset()]
        kinds = [_torch_name(value.dtype), value.is_cpu, isinstance(value, torch.nn.Parameter)]
        gradient = self._node(value.grad if learns else None, path)
        return ["tensor", self._storages[storage], layout, *kinds, learns, gradient]

    def _store(self, content: Tensor) -> str:
        name = str(len(self.tensors))
        self.tensors[name] = content
        return name


class Restoration:
    """Restores a snapshot into its target. If that raises, the target is left half filled."""

    def __init__(
        self, tensors: Mapping[str, Tensor], given: Mapping[str, Tensor], device: str
    ) -> None:
        self._tensors, self._device = tensors, device
        self._storages = {name: _flat(tensor) for name, tensor in given.items()}
        self._made: dict[int, Any] = {}
        self._used: dict[int, Any] = {}

    def restore(self, node: Node, target: Any) -> Any:
        if type(node) in PLAIN:
            return node
        kind, number, *content = node
        if kind == "same":
            return self._made[number]
        if kind == "fixed":
            return target if _label(target) == number else BLANKS[number]
        # A target that stands in two places can be only one of them, if they have since parted.
        is_free = id(target) not in self._used
        self._used[id(target)] = target
        self._made[number] = getattr(self, f"_{kind}")(number, target, is_free, *content)
        return self._made[number]

    def _list(self, number: int, target: Any, is_free: bool, items: list[Node]) -> Any:
        self._made[number] = made = target if is_free and type(target) is list else []
        made[:] = self._items(items, target)
        return made

    def _tuple(self, number: int, target: Any, is_free: bool, items: list[Node]) -> Any:
        return tuple(self._items(items, target))

    def _items(self, items: list[Node], target: Any) -> list[Any]:
        targets = chain(list(target) if isinstance(target, list | tuple) else (), repeat(None))
        return [self.restore(item, other) for item, other in zip(items, targets, strict=False)]

    def _dict(self, number: int, target: Any, is_free: bool, pairs: list[list[Node]]) -> Any:
        before = dict(target) if type(target) is dict else {}
        self._made[number] = made = target if is_free and type(target) is dict else {}
        made.clear()
        for (key, item), other in zip(pairs, chain(before, repeat(None)), strict=False):
            key = self.restore(key, other)
            made[key] = self.restore(item, before.get(key))
        return made

    def _object(self, number: int, target: Any, is_free: bool, name: str, *parts: Node) -> Any:
        if type(target).__qualname__ != name:
            target = BLANKS[name]()
        make, *before = _reduce(target)
        arguments = self.restore(parts[0], before[0])
        if not (is_free and (make is None or _holds_state(target, before[1]))):
            target = make(*arguments)
        self._made[number] = target
        state, items, entries = map(self.restore, parts[1:], before[1:])
        _set_state(target, state)
        if items is not None:
            target.clear()
            target.extend(items)
        if entries is not None:
            target.clear()
            target.update(entries)
        return target

    def _array(self, _: int, target: Any, is_free: bool, name: str, *kinds: bool) -> Any:
        array = np.load(BytesIO(self._tensors[name].numpy().data))
        is_bytes, is_scalar = kinds
        if is_bytes:
            return array.tobytes()
        return array[()] if is_scalar else array

    def _sparse(
        self, _: int, target: Any, is_free: bool, parts: Node, shape: Any, layout: str
    ) -> Any:
        indices, values = self.restore(parts, None)
        sparse = torch.sparse_coo_tensor(indices, values, shape, check_invariants=True)
        return sparse.coalesce().to_sparse(layout=getattr(torch, layout))

    def _tensor(
        self, _: int, target: Any, is_free: bool, name: str, layout: Any, *kinds: Any
    ) -> Any:
        dtype, is_cpu, is_parameter, learns, gradient = kinds
        if name not in self._storages:
            stored = self._tensors[name].to("cpu" if is_cpu else self._device, copy=True)
            self._storages[name] = stored.view(getattr(torch, dtype))
        tensor = self._storages[name].as_strided(*layout).detach()
        if is_free and isinstance(target, Tensor) and target.is_leaf and (learns or is_parameter):
            target.data, tensor = tensor, target  # it keeps its hooks
        elif is_parameter:
            tensor = torch.nn.Parameter(tensor, learns)
        tensor.requires_grad_(learns).grad = self.restore(gradient, None)
        return tensor


def _reduce(value: Any) -> tuple[Any, ...]:
    """Pickle's account of an object: what makes it, from what, its state, items and entries."""
    attributes = _attributes(value)
    if attributes is not None:
        return None, (), attributes, None, None
    if _saves_itself(value):
        return None, (), value.state_dict(), None, None
    make, arguments, state, items, entries = (*value.__reduce_ex__(4), None, None, None)[:5]
    if type(state) is dict:
        state = dict(state)  # or the object's own would be emptied as it is restored
    return make, arguments, state, items and list(items), entries and dict(entries)


def _attributes(value: Any) -> dict[str, Any] | None:
    """Of the objects whose attributes are read and set directly."""
    if isinstance(value, Stateful):
        return {name: part for name, part in vars(value).items() if name not in value.not_saved}
    if isinstance(value, torch.nn.Module):  # hooks and compiled calls come from `build`
        parts = vars(value).items()
        return {n: p for n, p in parts if "hook" not in n and not isinstance(p, FunctionType)}
    if isinstance(value, FunctionType):
        cells = dict(zip(value.__code__.co_freevars, value.__closure__ or (), strict=True))
        return {"cells": cells, "__defaults__": value.__defaults__}
    if isinstance(value, CellType):
        return {"cell_contents": value.cell_contents}
    return None


def _set_state(value: Any, state: Any) -> None:
    if isinstance(value, FunctionType):
        value.__defaults__ = state["__defaults__"]
    elif isinstance(value, CellType):
        value.cell_contents = state["cell_contents"]
    elif _attributes(value) is not None:
        vars(value).update(state)
    elif _saves_itself(value):
        value.load_state_dict(state)
    elif state is not None and hasattr(value, "__setstate__"):
        value.__setstate__(state)
    else:
        for attributes in state if isinstance(state, tuple) else [state]:  # a pair has __slots__
            for name, part in (attributes or {}).items():
                object.__setattr__(value, name, part)


def _saves_itself(value: Any) -> bool:
    # An optimiser's `state_dict` would lose which tensors it trains.
    has_both = hasattr(value, "state_dict") and hasattr(value, "load_state_dict")
    return has_both and not isinstance(value, torch.optim.Optimizer)


def _holds_state(value: Any, state: Any) -> bool:
    """Whether it is all state, and so can be filled in place for whoever else refers to it."""
    return state is not None and value.__reduce_ex__(4)[1] == (type(value),)


def _is_fixed(value: Any) -> bool:
    """Code and constants, which the target has as they are."""
    if isinstance(value, FunctionType):
        is_library = (value.__module__ or "").partition(".")[0] in ("torch", "numpy")
        return is_library or "<" not in value.__qualname__  # a lambda or a closure holds values
    is_native = type(value).__name__ in ("builtin_function_or_method", "ufunc")
    constants = type | ModuleType | Settings | ref | torch.device | torch.dtype | torch.layout
    return is_native or isinstance(value, constants)


def _label(value: Any) -> str:
    if isinstance(value, torch.dtype):
        return str(value)
    return str(getattr(value, "__qualname__", type(value).__qualname__))


def _name(key: Any, position: int) -> str:
    return key if isinstance(key, str) else str(position)


def _torch_name(constant: Any) -> str:
    return str(constant).removeprefix("torch.")


def _storage(tensor: Tensor) -> tuple[Any, ...]:
    storage = tensor.untyped_storage()
    return storage.data_ptr(), storage.nbytes(), tensor.dtype, tensor.device


def _flat(tensor: Tensor) -> Tensor:
    length = tensor.untyped_storage().nbytes() // tensor.element_size()
    return tensor.detach().as_strided([length], [1], 0)
