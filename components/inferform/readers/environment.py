"""A container's variables, and the `$(NAME)` references that Kubernetes expands."""

import re

from inferform.documents import Node
from inferform.readers.description import UNKNOWN, Variable
from inferform.readers.scope import Scope
from inferform.readers.shell_words import MAX_WORD

# What envsubst, Helm, Jinja or a reader of the documentation is meant to fill in.
_PLACEHOLDER = re.compile(r"\$\{?[A-Za-z_]\w*\}?|\$\([A-Za-z_]\w*\)|\{\{[^{}]*\}\}|^<[\w .:/-]+>$")
_REFERENCE = re.compile(r"\$\$|\$\(([A-Za-z_][\w.-]*)\)")


def without_placeholders(text: str) -> str:
    return _PLACEHOLDER.sub(UNKNOWN, text) if "$" in text or "{{" in text or text[:1] == "<" else text


def known_text(node: Node) -> str | None:
    """A scalar's text, unless some of it is still to be filled in."""
    text = node.text
    return text if text and UNKNOWN not in without_placeholders(text) else None


def expand_references(text: str, env: dict[str, Variable]) -> str:
    def value(match: re.Match[str]) -> str:
        if not (variable := env.get(match[1] or "")):
            return match[0] if match[1] else "$"
        return UNKNOWN if variable.value is None or len(variable.value) > MAX_WORD >> 4 else variable.value

    return _REFERENCE.sub(value, text) if "$" in text else text


def text_variable(name: str, node: Node, text: str | None = None) -> Variable:
    text = without_placeholders((node.spelling or "") if text is None else text)
    return Variable(name, None, node.place, "computed") if UNKNOWN in text else Variable(name, text, node.place)


def read_variables(mapping: Node) -> dict[str, Variable]:
    return {name: text_variable(name, node) for name, node in mapping.items()}


def read_env(
    container: Node, owner: Node, scope: Scope, given: dict[str, Variable]
) -> tuple[dict[str, Variable], bool]:
    """The variables on top of those `given` by an operator, and whether they are all that there are."""
    env, complete = dict(given), True
    for source in container["envFrom"]:
        config_map = scope.find("ConfigMap", source.at("configMapRef", "name").text, owner)
        complete &= config_map is not None
        for key, node in config_map["data"].items() if config_map else ():
            name = (source["prefix"].text or "") + key
            env[name] = text_variable(name, node)
    for entry in container["env"]:
        if name := entry["name"].text or "":
            env[name] = _read_entry(name, entry, env, owner, scope)
    return env, complete


def _read_entry(name: str, entry: Node, env: dict[str, Variable], owner: Node, scope: Scope) -> Variable:
    source = entry["valueFrom"]
    if not source:
        text = entry["value"].spelling or ""
        if (alias := _REFERENCE.fullmatch(text)) and (other := env.get(alias[1] or "")):
            return Variable(name, other.value, entry.place, other.source, other.reference)
        return text_variable(name, entry, expand_references(text, env))
    if reference := source["configMapKeyRef"]:
        config_map = scope.find("ConfigMap", reference["name"].text, owner)
        if config_map and (value := config_map.at("data", reference["key"].text or "")):
            return text_variable(name, value)
        return Variable(name, None, entry.place, "configmap", reference["name"].text)
    if reference := source["secretKeyRef"]:
        return Variable(name, None, entry.place, "secret", reference["name"].text)
    return Variable(name, None, entry.place, "field", source.at("fieldRef", "fieldPath").text)
