"""Seeded fuzzing: whatever is read, the outcome is findings or a refusal, never a traceback.

FUZZ_ROUNDS=100 runs a hundred times as many inputs.
"""

import contextlib
import json
import os
import random
from collections.abc import Iterator
from typing import Any

import pytest
import yaml

from inferform.documents import load_documents
from inferform.errors import InputError
from tests.readers.cases import CASES
from tests.readers.manifests import MODEL, check, deployment, pod, ray_job, script_job, serve, vllm

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 1))
ODD = [
    None,
    True,
    0,
    -1,
    3,
    0.3,
    1e308,
    10**19,
    "",
    " ",
    "0",
    "x",
    "$(A)",
    "{",
    "\u0663",
    "9" * 5000,
    [],
    [None],
    [[]],
    {},
    {"a": {}},
]
FLAGS = "-tp -pp -dp 2 0 -1 1e9 x --model --config --nnodes --max-model-len --hf-overrides.a -- - --="
SYNTAX = r"""' " ` \ $ ${ $( ${A:-2} $A "$@" "${A[@]}" A=( A+=( ) A=$A$A ; ;; && || | & > << <<EOF EOF # { } ''"""
PROGRAMS = "if then fi case for done eval exec export unset source sh -c x.sh pip install ray==2 vllm==0.9 python3 -m"
SHELL = [*serve(f"{FLAGS} {SYNTAX} {PROGRAMS} ray start").split(), "\n", "\\\n"]
SCALARS = "None True -1 0 0.5 1e999 10**99 'x' b'x' x A A+A int('x') os.getenv() os.environ['A'] lambda:1 ("
COLLECTIONS = "[] {} (1,2) [A]*999 {**A} {'GPU':A} {'bundles':[A]} {'tensor_parallel_size':A} dict(model_id=A) [*A]"
PYTHON = f"{SCALARS} {COLLECTIONS}".split()
CALLS = {
    "LLMConfig": "model_loading_config engine_kwargs placement_group_config deployment_config runtime_env",
    "vLLMEngineProcessorConfig": "model_source engine_kwargs concurrency placement_group_config accelerator_type",
    "LLM": "model tensor_parallel_size dtype",
    "serve.deployment": "ray_actor_options placement_group_bundles num_replicas",
    "ray.init": "address",
}


def slots(value: Any) -> Iterator[tuple[Any, Any]]:
    keys = list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from slots(value[key])


def damage(value: Any, chance: random.Random) -> Any:
    """A copy with a few values replaced by others of any type."""
    value = json.loads(json.dumps(value))
    found = list(slots(value))
    for container, key in chance.sample(found, min(len(found), chance.randint(1, 4))):
        container[key] = json.loads(json.dumps(chance.choice(ODD)))
    for container, key in found:
        if key == "serveConfigV2" and str(container[key]).startswith('{"applications') and chance.random() < 0.7:
            container[key] = json.dumps(damage(json.loads(container[key]), chance))
    return value


def survives(objects: Any) -> None:
    for finding in check([objects]):
        assert finding.message
        json.dumps(finding.to_json())


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_wrong_types_anywhere(seed: int) -> None:
    chance = random.Random(seed)
    for objects, _ in [*CASES.values()] * 2:
        survives(damage(objects, chance))


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_command_lines(seed: int) -> None:
    chance = random.Random(seed)
    for _ in range(80):
        before, after = (chance.choices(SHELL, k=chance.randint(0, 10)) for _ in range(2))
        script = chance.choice([" ", ""]).join(before) + f"\n{serve(' '.join(after))}"
        image = vllm(chance.choice(["0.7.2", "0.13.0", "latest"]))
        survives([deployment(pod(script, image)), deployment(pod(image=image, args=after)), ray_job(script)])


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_python(seed: int) -> None:
    chance = random.Random(seed)
    for _ in range(60):
        lines = ["import vllm", f"A = {chance.choice(PYTHON)}"]
        for name in chance.sample(list(CALLS), 2):
            values = [f"{key}={chance.choice([*PYTHON, repr(MODEL)])}" for key in CALLS[name].split()]
            lines.append(f"{name}({', '.join(value for value in values if chance.random() < 0.8)})")
        survives(script_job("\n".join(lines)))


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_text(seed: int) -> None:
    chance = random.Random(seed)
    texts = [yaml.safe_dump(objects) for objects, _ in chance.sample(list(CASES.values()), 3)]
    for text in texts * 30:
        at = chance.randrange(len(text))
        insert = chance.choice([*"\t\0\r:-?&*!|>{[\"'#%\n\ud800", "<<: ", "&a ", "*a", "\n---\n", "!!int "])
        with contextlib.suppress(InputError):
            survives(load_documents(text[:at] + insert + text[at + chance.randrange(3) :], "f"))


@pytest.mark.parametrize(
    "script",
    [
        "A=xx; " + "A=$A$A; " * 200,
        "A=(x x); " + 'A+=("${A[@]}"); ' * 200,
        'A="eval \\$A; eval \\$A; eval \\$A"; eval $A; ',
        "$(" * 20_000,
        "cat > x.sh <<EOF\nsh x.sh; sh x.sh\nEOF\nsh x.sh\n",
    ],
    ids=["doubling", "array doubling", "eval of itself", "open brackets", "script of itself"],
)
def test_scripts_that_would_grow_without_end(script: str) -> None:
    assert all(finding.severity != "error" for finding in check([deployment(pod(script + serve("-tp $(nproc)")))]))
