"""Texts in a script, such as Cyrillic, that a model has not learned."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

SAMPLE = 100
MULTILINGUAL_VOCABULARY = 100_000
"""Models of one language have about half as many tokens at most."""


def foreign_texts(texts: Sequence[str], tokenizer: Callable[[], Any]) -> list[str]:
    """A script is judged by many texts together, since any tokenizer spells out a rare word."""
    by_script = defaultdict(list)
    for text in texts:
        scripts = [] if text.isascii() else [_script(sign) for sign in text if sign.isalpha()]
        if scripts.count("LATIN") < len(scripts) / 2:
            by_script[max(sorted(set(scripts) - {"LATIN"}), key=scripts.count)].append(text)
    unknown = [own for script, own in by_script.items() if _is_unknown(script, own, tokenizer())]
    return [text for own in unknown for text in own]


def _script(letter: str) -> str:
    return unicodedata.name(letter, "").partition(" ")[0]


def _is_unknown(script: str, texts: list[str], tokenizer: Any) -> bool:
    """Whether the tokenizer drops it, or spells it in raw bytes or single letters."""
    signs = " ".join(text[:200] for text in texts[:SAMPLE])
    sample = "".join(sign if _script(sign) == script else " " for sign in signs)
    ids = tokenizer(sample, add_special_tokens=False, verbose=False)["input_ids"]
    if len(tokenizer) > MULTILINGUAL_VOCABULARY:
        return ids.count(tokenizer.unk_token_id) >= len(ids) / 4
    lost = sum(i == tokenizer.unk_token_id or "\ufffd" in tokenizer.decode([i]) for i in ids)
    is_spelled = len(ids) >= 0.75 * sum(map(str.isalpha, sample))  # tokenizers may drop accents
    return lost >= len(ids) / 4 or (is_spelled and script != "CJK")  # where a sign is a word
