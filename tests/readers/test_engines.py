"""Finding the engine, its arguments and its hardware."""

import json
from typing import Any

import pytest

from inferform.catalog.gpus import find_gpu
from inferform.readers.description import Engine
from inferform.readers.objects import read_objects
from tests.readers.manifests import (
    MODEL,
    cluster,
    deployment,
    llm,
    make,
    pod,
    ray_job,
    ray_service,
    script_job,
    serve,
    serve_llm,
    vllm,
)

TP2 = {"tensor_parallel_size": 2}
SECRET = {"secretKeyRef": {"name": "s", "key": "k"}}


def engine_of(*objects: Any, gpu: str = "") -> Engine:
    (engine,) = [one for workload in read_objects(objects, find_gpu(gpu)).workloads for one in workload.engines]
    return engine


def facts(engine: Engine) -> tuple[Any, ...]:
    arguments = {name: argument.value for name, argument in engine.arguments.items()}
    return engine.model and engine.model.value, arguments, engine.arguments_complete


@pytest.mark.parametrize(
    ("run", "arguments", "complete"),
    [
        (["vllm", "serve", MODEL, "--tensor_parallel_size=$(TP)"], TP2, True),
        (["/opt/venv/bin/vllm", "serve", MODEL, "--tensor-par", "2"], TP2, True),
        (
            ["env", "A=b", "python3", "-m", "vllm.entrypoints.openai.api_server", "--model", MODEL, "-tp", "2"],
            TP2,
            True,
        ),
        (["tini", "--", "bash", "-euo", "pipefail", "-c", serve("-tp $TP")], TP2, True),
        (["sh", "-c", 'exec vllm serve "$@"', "--", MODEL, "-tp", "2"], TP2, True),
        (["vllm", "serve", MODEL, "-tp", "${TP}"], {}, False),
        (["vllm", "serve", MODEL, "-tp", "{{ .Values.tp }}"], {}, False),
        (f"echo vllm serve other; exec {serve()} \\\n -tp 2 > /log 2>&1 # -tp 4", TP2, True),
        (f'M={MODEL}; FLAGS="-tp ${{UNSET:-2}}"; nohup vllm serve "$M" $FLAGS &', TP2, True),
        (f'ARGS=(vllm serve\n "{MODEL}")\nARGS+=("-tp" "$TP")\nexec "${{ARGS[@]}}"', TP2, True),
        (f'CMD="{serve()}"; CMD="$CMD -tp 2"; eval $CMD', TP2, True),
        (f'if [ "$RANK" = 0 ]; then N=2; {serve("-tp $N")}; else sleep 1; fi', TP2, True),
        (f'N=1; if [ -n "$BIG" ]; then N=8; fi; {serve("-tp $N")}', {}, False),
        (f'N=1; [ -n "$BIG" ] && N=8; {serve("-tp $N")}', {}, False),
        (serve("-tp $(nvidia-smi -L | wc -l)"), {}, False),
        (serve("-tp $HIDDEN"), {}, False),
        (serve("--api-key $HIDDEN"), {}, True),
        (serve("""--hf-overrides '{"a": [1, "b c"]}'"""), {"hf_overrides": {"a": [1, "b c"]}}, True),
        (f"cat > /tmp/c.yaml <<EOF\ntensor-parallel-size: 2\nEOF\n{serve('--config /tmp/c.yaml')}", TP2, True),
        (serve("--config /not/mounted.yaml"), {}, False),
    ],
)
def test_reads_a_command(run: Any, arguments: dict[str, Any], complete: bool) -> None:
    engine = engine_of(deployment(pod(run, env={"TP": "2", "HIDDEN": SECRET})))
    assert facts(engine) == (MODEL, arguments, complete)


def test_follows_config_maps_into_scripts_and_variables() -> None:
    files = make("v1", "ConfigMap", "files", data={"start.sh": "vllm serve $MODEL -tp $1", "MODEL": MODEL})
    mounts = {"/opt": {"configMap": {"name": "files"}}}
    template = pod(["/opt/start.sh", "2"], mounts=mounts, envFrom=[{"configMapRef": {"name": "files"}}])
    assert facts(engine_of(files, deployment(template))) == (MODEL, TP2, True)


@pytest.mark.parametrize(
    ("source", "host", "arguments", "complete"),
    [
        (f"LLMConfig(model_loading_config=dict(model_id='{MODEL}'), engine_kwargs={TP2})", "serve-llm", TP2, True),
        (f"K = {TP2}\nvLLMEngineProcessorConfig(model_source='{MODEL}', engine_kwargs={{**K}})", "data-llm", TP2, True),
        (
            f"K = {TP2}\nK['x'] = 1\nvLLMEngineProcessorConfig(model_source='{MODEL}', engine_kwargs=K)",
            "data-llm",
            {},
            False,
        ),
        (f"from vllm import LLM\nLLM('{MODEL}', tensor_parallel_size=int(os.getenv('TP', '2')))", "python", TP2, True),
        (f"from vllm import LLM\nLLM('{MODEL}', tensor_parallel_size=count(), **more)", "python", {}, False),
        (
            "import vllm\n@serve.deployment\nclass A:\n def __init__(self, name, size=2):\n"
            f"  AsyncEngineArgs(model=name, tensor_parallel_size=size)\nA.bind('{MODEL}')",
            "serve-app",
            TP2,
            True,
        ),
    ],
)
def test_reads_python(source: str, host: str, arguments: dict[str, Any], complete: bool) -> None:
    engine = engine_of(*script_job(source))
    assert (engine.host, *facts(engine)) == (host, MODEL, arguments, complete)


def test_reads_the_variables_of_kuberays_older_sample() -> None:
    variables = {"MODEL_ID": MODEL, "TENSOR_PARALLELISM": "2"}
    application = {"import_path": "serve:model", "runtime_env": {"env_vars": variables, "pip": ["vllm==0.7.2"]}}
    engine = engine_of(ray_service(application, cluster()))
    assert (engine.model.value, engine.ranks, str(engine.software.vllm.value)) == (MODEL, 2, "0.7.2")


def test_reads_lists_once_and_passes_over_other_kinds() -> None:
    owned = make("v1", "Pod", **pod(serve())) | {"metadata": {"ownerReferences": [{"kind": "Job", "name": "chat"}]}}
    items = [deployment(pod(serve()), "Job"), owned, make("other.example/v1", "Model"), deployment(pod(image="nginx"))]
    assert engine_of(make("v1", "List", items=items)).workload.kind == "Job"


def test_reads_a_bare_serve_config_and_a_job_on_a_named_cluster() -> None:
    bare = engine_of({"applications": [{"args": {"llm_configs": [llm(accelerator_type="L4")]}}]})
    assert [gpu.value.name for gpu in bare.gpus] == ["L4"]
    job = make("ray.io/v1", "RayJob", spec={"entrypoint": serve(), "clusterSelector": {"ray.io/cluster": "shared"}})
    assert engine_of(job, make("ray.io/v1", "RayCluster", "shared", spec=cluster())).driver.role == "head"


def terms(*values: list[str]) -> dict[str, Any]:
    label = "node.kubernetes.io/instance-type"
    listed = [{"matchExpressions": [{"key": label, "operator": "In", "values": some}]} for some in values]
    return {
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": listed}}}
    }


@pytest.mark.parametrize(
    ("nodes", "spec", "fallback", "gpus"),
    [
        ({"cloud.google.com/gke-accelerator": "nvidia-l4"}, {}, "H100", {"L4": True}),
        ({}, {}, "H100", {"H100": True}),
        ({}, {}, "", {}),
        ({"karpenter.k8s.aws/instance-gpu-name": "a100"}, {}, "", {"A100-40GB": False, "A100-80GB": False}),
        ({"karpenter.k8s.aws/instance-gpu-name": "a100"}, {}, "A100-80GB", {"A100-80GB": True}),
        ({"karpenter.k8s.aws/instance-family": "g5"}, {}, "", {"A10G": True}),
        ({}, terms(["g5.xlarge"], ["g6.xlarge"]), "", {"A10G": False, "L4": False}),
        ({}, terms(["g5.xlarge", "made.up"]), "", {}),
    ],
)
def test_reads_hardware(nodes: dict[str, str], spec: dict[str, Any], fallback: str, gpus: dict[str, bool]) -> None:
    engine = engine_of(deployment(pod(serve(), nodes=nodes, spec=spec)), gpu=fallback)
    assert {gpu.value.name: gpu.certain for gpu in engine.gpus} == gpus


@pytest.mark.parametrize(
    ("objects", "words"),
    [
        ([deployment(pod(["/start.sh"]))], "no engine was found"),
        ([ray_job("python /not/mounted.py")], "no engine was found"),
        ([serve_llm("models/chat.yaml")], "models/chat.yaml is not among the files"),
        (script_job("LLMConfig(("), "could not be parsed"),
    ],
)
def test_says_what_it_could_not_read(objects: list[Any], words: str) -> None:
    note = read_objects(objects).findings[0]
    assert (note.severity, words in note.message) == ("note", True)


def test_takes_kubeais_profiles_and_image_from_its_config() -> None:
    profile = {"limits": {"nvidia.com/gpu": 2}, "nodeSelector": {"nvidia.com/gpu.product": "NVIDIA-L4"}}
    system = {"resourceProfiles": {"pair": profile}, "modelServers": {"VLLM": {"images": {"default": vllm("0.9.2")}}}}
    config = make("v1", "ConfigMap", "kubeai-config", data={"system.yaml": json.dumps(system)})
    model = make("kubeai.org/v1", "Model", spec={"engine": "VLLM", "url": f"hf://{MODEL}", "resourceProfile": "pair:2"})
    engine = engine_of(config, model)
    assert (engine.driver.gpus, engine.gpus[0].value.name, str(engine.software.vllm.value)) == (4, "L4", "0.9.2")


@pytest.mark.parametrize(
    ("image", "args"),
    [("registry.example/engine:1", ["--model", MODEL]), ("registry.example/my-vllm:1", [MODEL])],
)
def test_knows_vllm_by_its_flags_in_an_unknown_image(image: str, args: list[str]) -> None:
    engine = engine_of(deployment(pod(image=image, args=[*args, "--tensor-parallel-size=2"])))
    assert facts(engine) == (MODEL, TP2, True)


def test_a_misspelt_kind_is_not_passed_over_in_silence() -> None:
    (finding,) = read_objects([make("ray.io/v1", "Rayservice")]).findings
    assert (finding.severity, finding.fix) == ("warning", "write `kind: RayService`")
