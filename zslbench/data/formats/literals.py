"""Lists and dictionaries that are written in JSON or Python, and the texts of other files."""

import ast
import json
import re
from pathlib import Path
from typing import Any

from zslbench.data.formats.opening import reading
from zslbench.data.labels import as_text
from zslbench.errors import InputError, unknown

START = re.compile(r"""\s*(?:\w+\s*=\s*)?(?=[\[(]\s*['"]|\{\s*['"\d]+[^}]*:)""")
"""What comes before a literal, such as `classes = `."""
# Each is taken off only if every line has it.
WRAPPINGS = (r"[-*•]\s+(.+)", r"(.+?)\s*[,;]", r'"([^"]+)",?', r"'(.+)',?")


def file_and_key(path: Path) -> tuple[Path, str | None]:
    """`templates.json:flowers` means one entry of that file's dictionary."""
    name, _, key = path.name.partition(":")
    if name and key and not path.exists():
        return path.with_name(name), key
    return path, None


def read_text_or_literal(path: Path) -> Any:
    """A literal's value, or else the file's text."""
    file, key = file_and_key(path)
    with reading(file):
        content: Any = file.read_text("utf-8-sig")
    start = START.match(content)
    if start or file.suffix.casefold() == ".json":
        content = _parsed(file, content[start.end() :] if start else content)
    if key is None:
        return content
    if not isinstance(content, dict) or key not in content:
        keys = map(str, content) if isinstance(content, dict) else ()
        raise unknown(f"entry of {file}", key, keys)
    return content[key]


def _parsed(file: Path, text: str) -> Any:
    try:
        try:
            content = json.loads(text)  # first, since Python gives its escapes another meaning
        except json.JSONDecodeError as error:
            try:
                content = ast.literal_eval(text.strip())
            except SyntaxError:
                raise error from None
        json.dumps(content, ensure_ascii=False).encode()  # half an escaped emoji is not text
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError) as error:
        raise InputError(f"{file} is not valid JSON or Python: {error}.") from None
    return content


def are_texts(value: Any) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(item, str) for item in value)


def unwrapped(lines: list[str]) -> list[str]:
    """Without the bullets, quotes or closing commas of a list that was pasted."""
    for pattern in WRAPPINGS:
        matches = [re.fullmatch(pattern, line) for line in lines]
        if all(matches):
            lines = [match[1] for match in matches if match]
    return lines


def is_split(content: Any) -> bool:
    """CoOp's split files have the parts train, val and test, with an entry for each photo."""
    if not isinstance(content, dict) or not content.get("test"):
        return False
    return all(isinstance(part, list) and all(map(_is_photo, part)) for part in content.values())


def _is_photo(entry: Any) -> bool:
    return isinstance(entry, list) and list(map(type, entry)) == [str, int, str]


def is_split_file(path: Path) -> bool:
    return path.suffix.casefold() == ".json" and is_split(read_text_or_literal(path))


def names_by_number(path: Path, split: dict[str, Any]) -> dict[int, str]:
    names: dict[int, str] = {}
    for part in split.values():
        for _, number, name in part:
            if names.setdefault(number, name) != name:
                raise InputError(f"{path} calls class {number} {names[number]!r} and {name!r}.")
    return names


def read_test_part(path: Path) -> list[tuple[str, int, str]]:
    split = read_text_or_literal(path)
    if not is_split(split):
        raise InputError(
            f'{path} is not a split file, such as {{"test": [["owl/1.jpg", 0, "owl"], ...]}}.'
        )
    return [(photo, number, as_text(name)) for photo, number, name in split["test"]]
