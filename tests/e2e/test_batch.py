"""A Ray cluster and batch jobs, with real vLLM and a real S3 server. Each scenario follows on from the last."""

import json
from typing import Any

import pyarrow
import pyarrow.fs
import pyarrow.parquet
import pytest

from tests.e2e.harness.process import eventually
from tests.e2e.harness.project import ENGINE, MODEL, PIPELINED, POOLS, Project
from tests.e2e.harness.servers import S3_KEYS, start_s3

CAPITALS = {"France": "Paris", "Japan": "Tokyo", "Italy": "Rome", "Spain": "Madrid"}
JOB = {
    "model": MODEL,
    "engine": {"dtype": "float32", "enforce_eager": True, "max_model_len": 256, "kv_cache_memory_bytes": 2**27},
    "prompt": "What is the capital of {country}?",
    "sampling": {"maxTokens": 10, "temperature": 0},
    "probe": {"rows": 2},
}


class Scene:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.pods = {
            "image": project.sandbox.engine_image,
            "cache": {"claim": "models", "readOnly": True},
            "resources": {"cpu": 1},
        }
        env = {**S3_KEYS, "AWS_ENDPOINT_URL": start_s3(project), "AWS_EC2_METADATA_DISABLED": "true"}
        secret = {"AWS_SECRET_ACCESS_KEY": project.encrypt(S3_KEYS["AWS_SECRET_ACCESS_KEY"])}
        self.cluster = {**self.pods, "env": env | secret, "idleTimeout": "1h", "workers": {"b": {"gpus": 1, "max": 2}}}
        self.s3 = pyarrow.fs.S3FileSystem(
            access_key=S3_KEYS["AWS_ACCESS_KEY_ID"],
            secret_key=S3_KEYS["AWS_SECRET_ACCESS_KEY"],
            endpoint_override=project.forward("s3", 8333),
            region="us-east-1",
            allow_bucket_creation=True,
        )

    def nodes(self, role: str) -> dict[str, str]:
        """The pool of each Ray pod's node, by the pod's name."""
        pods = self.project.items("pods", f"ray.io/node-type={role}")
        pools = {
            n["metadata"]["name"]: n["metadata"]["labels"].get("sandbox/pool") for n in self.project.items("nodes")
        }
        return {pod["metadata"]["name"]: pools[pod["spec"]["nodeName"]] for pod in pods}

    def lines(self, start: str) -> list[Any]:
        files = self.s3.get_file_info(pyarrow.fs.FileSelector("data/out"))
        texts = [self.s3.open_input_stream(file.path).read() for file in files if file.base_name.startswith(start)]
        return [json.loads(line) for text in texts for line in text.splitlines()]


@pytest.fixture(scope="module")
def scene(module_project: Project) -> Scene:
    return Scene(module_project)


def test_a_cluster_is_probed_and_a_job_without_input_fails_before_it_asks_for_gpus(scene: Scene) -> None:
    project = scene.project
    scene.s3.create_dir("data")
    job = {**JOB, "rayCluster": "shared", "replicas": 2, "input": "s3://data/rows.jsonl", "output": "s3://data/out"}
    project.configure(pools=POOLS, rayClusters={"shared": scene.cluster}, jobs={"capitals": job})
    project.inferform("lock")

    failed = project.up(check=False, timeout=900)

    assert failed.status != 0
    assert "the input s3://data/rows.jsonl does not exist" in failed.output
    assert "Traceback" not in failed.output
    [cluster] = project.items("rayclusters")
    probed = json.loads(cluster["metadata"]["annotations"]["inferform.dev/report"])["groups"]["b"]
    assert (probed["gpus"], probed["versions"]["ray"]) == (1, cluster["spec"]["rayVersion"])
    assert list(scene.nodes("worker")) == [probed["host"]]


def test_the_cluster_scales_up_for_two_replicas_and_every_row_is_accounted_for(scene: Scene) -> None:
    rows = [json.dumps({"id": index, "country": country}) for index, country in enumerate([*CAPITALS] * 4)]
    rows[4:4] = ['{"country": "cut sho', json.dumps({"country": "far too long " * 200})]
    with scene.s3.open_output_stream("data/rows.jsonl") as stream:
        stream.write("\n".join(rows).encode())

    done = scene.project.up(timeout=1200)

    results, errors = scene.lines("part-"), scene.lines("_errors")
    assert sorted(result["input"]["id"] for result in results) == list(range(16))
    assert all(CAPITALS[result["input"]["country"]] in result["output"] for result in results)
    causes = {error["row"]: error["error"] for error in errors}
    assert causes.keys() == {5, 6} and "not JSON" in causes[5] and "256" in causes[6]
    assert "2 of 18 rows failed" in done.output
    report = scene.project.outputs()["jobs"]["capitals"]
    assert (report["rows"], report["succeeded"], len(report["rows_by_replica"])) == (18, 16, 2)
    assert list(scene.nodes("worker").values()) == ["b", "b"]
    assert list(scene.nodes("head").values()) == [None]


def test_pulumi_leaves_the_autoscalers_counts_and_the_finished_job_alone(scene: Scene) -> None:
    project, workers = scene.project, scene.nodes("worker")
    [ray_job] = project.items("rayjobs")
    project.pulumi("refresh", "--yes", "--skip-preview")
    project.pulumi("preview", "--expect-no-changes")

    project.configure(rayClusters={"shared": {**scene.cluster, "workers": {"b": {"gpus": 1, "max": 3}}}})
    project.up()

    [group] = project.items("rayclusters")[0]["spec"]["workerGroupSpecs"]
    assert (group["replicas"], group["maxReplicas"]) == (2, 3)
    assert scene.nodes("worker") == workers
    assert [each["status"]["jobId"] for each in project.items("rayjobs")] == [ray_job["status"]["jobId"]]


@pytest.mark.matrix
def test_a_job_of_two_ranks_on_its_own_cluster_runs_parquet_and_gives_its_gpus_back(scene: Scene) -> None:
    project, folder = scene.project, scene.project.volume("data")
    pyarrow.parquet.write_table(pyarrow.table({"country": list(CAPITALS)}), folder / "rows.parquet")
    job = {**JOB, **scene.pods, "pool": "b", "input": "pvc://data/rows.parquet", "output": "pvc://data/out"}
    job |= {"engine": ENGINE | PIPELINED, "parallelism": {"tensor": 1, "pipeline": 2}}
    project.configure(pools=POOLS, rayClusters=None, jobs={"alone": job})
    project.inferform("lock")

    project.up(timeout=1200)

    results = pyarrow.parquet.read_table(folder / "out").to_pylist()
    assert {row["input"]["country"] for row in results if CAPITALS[row["input"]["country"]] in row["output"]} == {
        *CAPITALS
    }
    eventually(lambda: not project.items("pods", "ray.io/node-type"), "the job's cluster to go", 120)
    project.pulumi("preview", "--refresh", "--expect-no-changes")
    project.destroy()
    assert not project.items("rayjobs,rayclusters,jobs,configmaps,secrets,roles", "inferform.dev/workload")


@pytest.mark.matrix
def test_a_job_runs_on_a_cluster_that_it_knows_only_by_name(project: Project) -> None:
    folder, pods = project.volume("data"), {"image": project.sandbox.engine_image}
    (folder / "rows.jsonl").write_text("\n".join(json.dumps({"country": country}) for country in CAPITALS))
    cluster = {**pods, "cache": {"claim": "models", "readOnly": True}, "resources": {"cpu": 1}, "volumes": ["data"]}
    project.configure(pools=POOLS, rayClusters={"theirs": {**cluster, "workers": {"b": {"gpus": 1, "max": 1}}}})
    project.inferform("lock")
    project.up()
    [theirs] = project.items("rayclusters")
    mounts = theirs["spec"]["headGroupSpec"]["template"]["spec"]["containers"][0]["volumeMounts"]
    [data] = (mount["mountPath"] for mount in mounts if mount["mountPath"].endswith("/data"))

    where = {"rayCluster": {"name": theirs["metadata"]["name"], "existing": True}, "pool": "b"}
    project.configure(jobs={"guest": {**JOB, **pods, **where, "input": f"{data}/rows.jsonl", "output": f"{data}/out"}})
    project.inferform("lock")
    project.up(timeout=900)

    assert project.outputs()["jobs"]["guest"]["succeeded"] == len(CAPITALS)
