"""What a Python file says, whatever its comments, docstrings and layout."""

import ast
from functools import cache
from typing import Any

from zslbench.support.hashes import bytes_hash

IMPORTERS = ("import_module", "__import__")


@cache
def tree_digest(source: bytes) -> str:
    try:
        content = _plain(ast.parse(source))
    except SyntaxError:  # as in an optional import that fails
        content = source
    return bytes_hash(ascii(content).encode())


@cache
def imported_names(source: bytes) -> list[str]:
    """The dotted name of all that it imports, at the top or in a function. Some are relative."""
    try:
        tree = ast.parse(source)
    except SyntaxError:
        return []
    names = []
    for node in ast.walk(tree):
        match node:
            case ast.Import(aliases):
                names += [alias.name for alias in aliases]
            case ast.ImportFrom(module, aliases, level):
                origin = "." * level + (f"{module}." if module else "")
                names += [origin + alias.name for alias in aliases]
            case ast.Call(
                ast.Attribute(attr=function) | ast.Name(function), [ast.Constant(str(name)), *_]
            ) if function in IMPORTERS:
                names.append(name)
    return names


def _plain(node: Any) -> Any:
    """As `ast.dump`, without docstrings, or the empty fields that each Python version adds."""
    if isinstance(node, list):
        return [_plain(each) for each in node if not _is_docstring(each)]
    if isinstance(node, ast.AST):
        fields = [(name, _plain(value)) for name, value in ast.iter_fields(node)]
        return type(node).__name__, [field for field in fields if field[1] not in (None, [])]
    return node


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
