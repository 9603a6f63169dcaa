"""The command line of `vllm serve`, read as a given release reads it."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from packaging.version import Version

from inferform.catalog.arguments import coerce_value, find_argument
from inferform.catalog.releases import Argument, Flag, vllm_lifetime, vllm_release, vllm_versions


@dataclass
class CommandLine:
    arguments: dict[str, Any] = field(default_factory=dict)
    """Engine and frontend arguments by vLLM's names, typed. It has those of unknown flags too."""
    positions: dict[str, int] = field(default_factory=dict)
    """For each argument, the index of the word that last set it."""
    positionals: list[tuple[int, str]] = field(default_factory=list)
    """Words that belong to no flag, by index. `vllm serve` takes one, the model."""
    unknown: dict[str, str] = field(default_factory=dict)
    """The flags that this release refuses, as written, by their name in `arguments`."""
    valueless: dict[str, str] = field(default_factory=dict)
    """Flags that need a value and have none. They are not in `arguments`."""


def parse_flags(words: Sequence[str], vllm: Version | None) -> CommandLine:
    """The words after `vllm serve`. With no release, a flag is known if any release has it."""
    flags = vllm_release(vllm or vllm_versions()[-1]).flags
    line, index = CommandLine(), 0
    while index < len(words):
        start, word = index, words[index]
        index += 1
        if not _is_flag(word):
            line.positionals.append((start, word))
            continue
        if level := re.fullmatch(r"-O=?(\d)", word):
            word = f"--optimization-level={level[1]}" if "--optimization-level" in flags else f"-O.level={level[1]}"
        elif word == "-O" and word not in flags:
            word = "--optimization-level"
        written, equals, inline = word.partition("=")
        spelling, *keys = written.split(".")
        spelling = spelling.replace("_", "-")
        known = flags.get(spelling) or _abbreviated(spelling, flags)
        flag = known or _from_any_release(spelling)
        if not flag or (vllm and not known):
            flag = flag or Flag(spelling.lstrip("-").replace("-", "_"), "optional", True)
            line.unknown[flag.name] = written
        values = [inline] if equals else []
        while not equals and index < len(words) and not _is_flag(words[index]) and _takes_more(flag, values):
            values.append(words[index])
            index += 1
        line.positions[flag.name] = start
        if not values and flag.takes in ("one", "many"):
            line.valueless[flag.name] = written
        elif keys and values:
            _set_key(line.arguments, [flag.name, *keys], values[0])
        else:
            argument = find_argument(flag.name, vllm) or find_argument(flag.name, None) or Argument(flag.name)
            line.arguments[flag.name] = _value(flag, argument, values)
    return line


def _is_flag(word: str) -> bool:
    """As argparse has it: a negative number is a value, and so is a word with a space before any `=`."""
    return bool(re.match(r"--?[A-Za-z][^\s=]*(=|$)", word))


def _abbreviated(spelling: str, flags: Mapping[str, Flag]) -> Flag | None:
    """argparse takes any prefix that only one flag has."""
    matches = [flag for known, flag in flags.items() if known.startswith(spelling)]
    return matches[0] if len(matches) == 1 and spelling.startswith("--") else None


def _from_any_release(spelling: str) -> Flag | None:
    lifetime = vllm_lifetime("flags", spelling)
    return vllm_release(lifetime.last).flags[spelling] if lifetime else None


def _takes_more(flag: Flag, values: list[str]) -> bool:
    return flag.takes == "many" or (flag.takes != "none" and not values)


def _value(flag: Flag, argument: Argument, values: list[str]) -> Any:
    if not values:
        return flag.value
    text = values[0]
    if flag.takes == "many" and (len(values) > 1 or "string" not in argument.types):
        return [coerce_value(Argument(flag.name, argument.items), value) for value in values]
    if argument.pairs and re.fullmatch(r"\w+=\d+(,\w+=\d+)*", text):
        return {key.lower(): int(count) for key, count in re.findall(r"(\w+)=(\d+)", text)}
    if "integer" in argument.types and not argument.suffixes and re.fullmatch(r"[\d.]+[kmgtKMGT]", text):
        return text
    value = coerce_value(argument, text)
    # Such a flag is repeated or comma-separated, where others take several words.
    return text.split(",") if value == text and set(argument.types) - {"null"} == {"array"} else value


def _set_key(target: dict[str, Any], keys: list[str], text: str) -> None:
    """`--limit-mm-per-prompt.image 4` sets one key of an object."""
    for key in keys[:-1]:
        if not isinstance(target.get(key), dict):
            target[key] = {}
        target = target[key]
    try:
        target[keys[-1]] = json.loads(text)
    except (ValueError, RecursionError):
        target[keys[-1]] = text
