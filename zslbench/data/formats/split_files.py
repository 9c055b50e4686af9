"""CoOp's split files: the parts train, val and test, with a path, a number and a name a photo."""

from pathlib import Path
from typing import Any

from zslbench.data.formats.literals import read_lines_or_literal
from zslbench.data.labels import as_text
from zslbench.errors import InputError


def is_split(content: Any) -> bool:
    if not isinstance(content, dict) or not content.get("test"):
        return False
    return all(isinstance(part, list) and all(map(_is_photo, part)) for part in content.values())


def _is_photo(entry: Any) -> bool:
    return isinstance(entry, list) and list(map(type, entry)) == [str, int, str]


def is_split_file(path: Path) -> bool:
    return path.suffix.casefold() == ".json" and is_split(read_lines_or_literal(path))


def names_by_number(path: Path, split: dict[str, Any]) -> dict[int, str]:
    names: dict[int, str] = {}
    for part in split.values():
        for _, number, name in part:
            if names.setdefault(number, name) != name:
                raise InputError(f"{path} calls class {number} {names[number]!r} and {name!r}.")
    return names


def read_test_part(path: Path) -> list[tuple[str, int, str]]:
    split = read_lines_or_literal(path)
    if not is_split(split):
        raise InputError(
            f'{path} is not a split file, such as {{"test": [["owl/1.jpg", 0, "owl"], ...]}}.'
        )
    return [(photo, number, as_text(name)) for photo, number, name in split["test"]]
