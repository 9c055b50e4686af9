"""Lists and dictionaries that are written in JSON or Python, and the texts of other files."""

import ast
import json
import re
from pathlib import Path
from typing import Any

from zslbench.data.formats.opening import reading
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


def read_lines_or_literal(path: Path) -> Any:
    """A literal's value, or else the file's lines."""
    file, key = file_and_key(path)
    with reading(file):
        text = file.read_text("utf-8-sig")
    start = START.match(text)
    if start or file.suffix.casefold() == ".json":
        content = _parsed(file, text[start.end() :] if start else text)
    else:
        content = text.split("\n")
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
