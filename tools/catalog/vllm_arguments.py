"""vLLM's engine arguments and command line.

Old releases spell each flag out in `add_argument`. Newer ones derive it from a field of a config class, through
`get_kwargs`, whose rules `_derived` repeats.
"""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from tools.catalog.annotations import Admits, admits, constant, kind
from tools.catalog.source import Field, Located, Package, strings_in

ARG_UTILS = "vllm.engine.arg_utils"
_CONVERTERS = {"int": "integer", "float": "number", "str": "string", "nullable_str": "string"}


@dataclass
class Option:
    """One call of `add_argument`."""

    spellings: list[str]
    admits: Admits = field(default_factory=Admits)
    default: Any = None
    keywords: dict[str, str] = field(default_factory=dict)
    """As source text."""

    @property
    def name(self) -> str:
        longest = next(spelling for spelling in self.spellings if spelling.startswith("--"))
        return self.keywords.get("dest", longest[2:].replace("-", "_")).strip("'")

    def flags(self) -> Iterator[tuple[str, list[Any]]]:
        action, count = (self.keywords.get(key, "").strip("'") for key in ("action", "nargs"))
        for spelling in self.spellings:
            if action.endswith("BooleanOptionalAction"):
                yield spelling, [self.name, "none", True]
                if spelling.startswith("--"):
                    yield f"--no-{spelling[2:]}", [self.name, "none", False]
            elif action in ("store_true", "store_false"):
                yield spelling, [self.name, "none", action == "store_true"]
            elif count == "?":
                yield spelling, [self.name, "optional", True]
            else:
                yield spelling, [self.name, "many" if count else "one"]


def read_arguments(package: Package) -> dict[str, dict[str, Any]]:
    """The tables `arguments`, `frontend_arguments` and `flags`."""
    options = list(_options(package))
    by_name = {option.name: option for option in options}
    engine = package.find(f"{ARG_UTILS}.AsyncEngineArgs")
    converted = _converted_after_init(package, engine)
    arguments = {}
    for name, declared in package.fields(engine).items():
        option = by_name.pop(name, None) or Option([])
        annotated = admits(package, declared.annotation) | converted.get(name, Admits())
        default = constant(package, declared.default)
        # vLLM often leaves None out of the annotation of a field that defaults to it.
        arguments[name] = _facts(option, annotated | kind("null") if default is None else annotated, default)
    return {
        "arguments": arguments,
        "frontend_arguments": {name: _facts(option, Admits(), option.default) for name, option in by_name.items()},
        "flags": dict(flag for option in options for flag in option.flags()),
    }


def _facts(option: Option, annotated: Admits, default: Any) -> dict[str, Any]:
    # An annotation that could not be read gives way to the flag's, and the other way round.
    readable = [side for side in (annotated, option.admits) if side.types and "any" not in side.types]
    both = readable[0] | readable[-1] if readable else Admits()
    converter = option.keywords.get("type", "")
    facts = {
        "types": both.types,
        # A converter of its own, such as one that lowers the case, accepts more than the choices.
        "choices": [] if "lambda" in converter else option.admits.choices if option.spellings else both.choices,
        "items": sorted(both.items) if both.items <= {"integer", "number"} else [],
        "suffixes": "human_readable_int" in converter,
        "auto": converter.endswith("or_auto"),
        "pairs": converter == "nullable_kvs",
    }
    return {key: value for key, value in facts.items() if value} | ({} if default is None else {"default": default})


def _options(package: Package) -> Iterator[Option]:
    frontend = package.search(r"def make_arg_parser\(", r"^vllm\.entrypoints\.(?!.*run_batch).*cli_args$")
    for module in (ARG_UTILS, *frontend, "vllm.entrypoints.cli.serve"):
        if module in package.modules:
            yield from _written_options(package, module)
    if "vllm.entrypoints.cli.serve" not in package.modules:
        yield from (option for option in _written_options(package, "vllm.scripts") if option.name == "config")
    for module in frontend:
        text = package.text(module)
        for name, declared in package.fields(package.find(f"{module}.FrontendArgs")).items():
            option = _derived(package, [f"--{name.replace('_', '-')}"], name, declared)
            if re.search(rf'del \w+\["{name}"\]\["nargs"\]', text):
                option.keywords.pop("nargs", None)
            yield option


def _written_options(package: Package, module: str) -> Iterator[Option]:
    tree = Located(module, package.tree(module))
    text = ast.unparse(tree.node)
    classes = dict(re.findall(r"(\w+) = get_kwargs\((\w+)\)", text))
    aliases = dict(re.findall(r"(\w+) = (\w+_kwargs\['\w+'\])\n", text))
    for call in ast.walk(tree.node):
        match call:
            case ast.Call(ast.Attribute(_, "add_argument"), [ast.Constant(str(first)), *_]) if first.startswith("-"):
                option = Option([text for value in call.args for text in strings_in(value)])
                for keyword in call.keywords:
                    source = ast.unparse(keyword.value)
                    if keyword.arg is None and (match := re.search(r"(\w+)\['(\w+)'\]", aliases.get(source, source))):
                        declared = package.fields(package.find(f"{module}.{classes[match[1]]}"))[match[2]]
                        option = _derived(package, option.spellings, match[2], declared)
                        if f"{source}['type'] = lambda" in text:
                            option.keywords["type"] = "lambda"
                _apply_keywords(package, option, {k.arg: tree.at(k.value) for k in call.keywords if k.arg})
                if any(spelling.startswith("--") for spelling in option.spellings):
                    yield option


def _apply_keywords(package: Package, option: Option, keywords: dict[str, Located]) -> None:
    option.keywords |= {key: ast.unparse(value.node) for key, value in keywords.items()}
    if "default" in keywords:
        option.default = constant(package, keywords["default"])
    if "choices" in keywords:
        option.admits = _choices(package, keywords["choices"]) or kind("string")
    elif not option.admits.types:
        converter = option.keywords.get("type", "str")
        if re.search("store_|Boolean", option.keywords.get("action", "")):
            option.admits = kind("boolean")
        elif "nargs" in keywords or "append" in option.keywords.get("action", ""):
            option.admits = kind("array")
        else:
            option.admits = kind(_CONVERTERS.get(converter, "any"))


def _choices(package: Package, choices: Located) -> Admits | None:
    match choices.node:
        case ast.List(members) if all(isinstance(member, ast.Constant) for member in members):
            return Admits(literals=tuple(ast.literal_eval(choices.node)))
        case ast.Call(ast.Name("get_args"), [literal]):
            return admits(package, choices.at(literal))
        case ast.Name() if definition := package.resolve(choices):
            return _choices(package, definition)
    return None


def _derived(package: Package, spellings: list[str], name: str, declared: Field) -> Option:
    option = Option(spellings, admits(package, declared.annotation), constant(package, declared.default))
    types = set(option.admits.types)
    if types == {"boolean", "string", "null"} and 'kwargs[name]["const"] = True' in package.text(ARG_UTILS):
        option.keywords["nargs"] = "?"
    elif "boolean" in types:
        option.keywords["action"] = "BooleanOptionalAction"
    elif "array" in types and not option.admits.literals:
        option.keywords["nargs"] = "+"
    elif "integer" in types:
        option.keywords["type"] = _integer_converters(package).get(name, "int")
    elif types - {"null"} == {"object"} and "def nullable_kvs" in package.text(ARG_UTILS):
        # Until that function went, text that was no JSON object fell back to it.
        option.keywords["type"] = "nullable_kvs"
    return option


@lru_cache(maxsize=1)
def _integer_converters(package: Package) -> dict[str, str]:
    """The fields that `get_kwargs` singles out by name for `human_readable_int`."""
    nodes = list(ast.walk(package.tree(ARG_UTILS)))
    local = package.bind(ARG_UTILS, nodes)
    converters: dict[str, str] = {}
    for branch in nodes:
        match branch:
            case ast.If(ast.Compare(ast.Name("name"), _, [names_node]), [ast.Assign(_, ast.Name(converter)), *_]):
                listed = local.get(ast.unparse(names_node), names_node)
                converters |= dict.fromkeys(strings_in(listed) if isinstance(listed, ast.AST) else (), converter)
    return converters


def _converted_after_init(package: Package, engine: Located | None) -> dict[str, Admits]:
    """`__post_init__` takes more than the annotations say, such as a number for `compilation_config`."""
    converted: dict[str, Admits] = {}
    for cls in package.lineage(engine):
        method = package.bind(cls.module, ast.iter_child_nodes(cls.node)).get("__post_init__")
        for call in ast.walk(method) if isinstance(method, ast.AST) else ():
            match call:
                case ast.Call(ast.Name("isinstance"), [ast.Attribute(ast.Name("self"), name), types]):
                    converted[name] = converted.get(name, Admits()) | admits(package, cls.at(types))
    return converted
