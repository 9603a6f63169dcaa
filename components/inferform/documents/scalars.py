"""Plain scalars, typed as the Go parsers of Kubernetes and Pulumi type them: never as dates or in base 60."""

import re
from typing import Any


def _spellings(*words: str) -> list[str]:
    return [spelling for word in words for spelling in (word, word.capitalize(), word.upper())]


YAML_1_2_WORDS: dict[str, bool | None] = {
    **dict.fromkeys(["", "~", *_spellings("null")]),
    **dict.fromkeys(_spellings("true"), True),
    **dict.fromkeys(_spellings("false"), False),
}
YAML_1_1_WORDS: dict[str, bool | None] = {
    **YAML_1_2_WORDS,
    **dict.fromkeys(_spellings("y", "yes", "on"), True),
    **dict.fromkeys(_spellings("n", "no", "off"), False),
}

_INTEGER = re.compile(r"[-+]?(?:0[xX][0-9a-fA-F]{1,16}|0[oO][0-7]{1,22}|0[bB][01]{1,64}|[1-9][0-9]{0,19})")
_OCTAL = re.compile(r"[-+]?0[0-7]{0,22}")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")


def type_scalar(text: str, words: dict[str, bool | None]) -> Any:
    if text in words:
        return words[text]
    if text[0] not in "0123456789+-.":
        return text
    digits = text.replace("_", "")
    if _INTEGER.fullmatch(digits):
        return int(digits, 0)
    if _OCTAL.fullmatch(digits):
        return int(digits, 8)
    # JSON has no infinity, so what overflows stays text, as it does in Go: a commit such as 12e4567 is common.
    if _FLOAT.fullmatch(digits) and abs(number := float(digits)) != float("inf"):
        return number
    return text
