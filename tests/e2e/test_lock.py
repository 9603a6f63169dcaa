"""`inferform lock` against a real registry, the real hub and a real S3 server."""

import io
import json
import socket
import tarfile
from pathlib import Path
from typing import Any

import boto3
import pytest

from inferform.lockfile import Lock, read_lock
from tests.e2e.harness.process import eventually
from tests.e2e.harness.project import MODEL, POOLS, Project
from tests.e2e.harness.servers import S3_KEYS, start_s3
from tests.lock.servers import model_files

# bcrypt, which is all that the registry reads, of "correct horse".
HTPASSWD = "ann:$2b$04$abcdefghijklmnopqrstuujydOTSfIH/d5oUHpsygqV5X9xJLQc6e\n"


@pytest.fixture
def project(module_project: Project) -> Project:
    lock_path(module_project).unlink(missing_ok=True)
    return module_project


def lock_path(project: Project) -> Path:
    return project.folder / "inferform.test.lock.yaml"


def serve(project: Project, **service: Any) -> None:
    usual = {"model": "pvc://models/unseen", "pool": "a", "image": project.sandbox.engine_image}
    pools = {"a": POOLS["a"], "arm": POOLS["b"] | {"architecture": "arm64"}}
    project.configure(pools=pools, services={"chat": usual | service})


def lock(project: Project, *arguments: str) -> Lock:
    project.inferform("lock", *arguments)
    found = read_lock(lock_path(project))
    assert found
    return found


def crane(project: Project, *arguments: object) -> str:
    return project.start("crane", *arguments).wait(60).stdout.strip()


def push(project: Project, reference: str, content: str, architecture: str = "amd64") -> str:
    layer = project.folder / "layer.tar"
    with tarfile.open(layer, "w") as archive:
        archive.addfile(tarfile.TarInfo(content), io.BytesIO())
    crane(project, "append", "--oci-empty-base", "-f", layer, "-t", reference)
    crane(project, "mutate", reference, "--set-platform", f"linux/{architecture}")
    return crane(project, "digest", reference)


def refusal(project: Project, status: int) -> str:
    """The one message of a relock that must fail and leave the lock whole."""
    before = lock_path(project).read_bytes()
    result = project.inferform("lock", "--update", check=False)
    assert (result.status, result.stderr.count("error["), "Traceback" in result.output) == (status, 1, False), result
    assert lock_path(project).read_bytes() == before
    return result.stderr


def test_the_engine_image_and_a_model_on_the_hub(project: Project) -> None:
    serve(project, model=MODEL)
    locked = lock(project)
    (image,), (model,) = locked.images, locked.models
    assert image.digest == crane(project, "digest", project.sandbox.engine_image)
    assert image.ray and image.vllm
    assert (image.ray.version, image.vllm.version, image.vllm.origin, image.cuda) == ("2.60.0", "0.29.0", "read", None)
    assert (model.commit, model.gated, model.chat_template, model.reasoning) == (MODEL["revision"], False, True, False)
    assert model.shape and model.download_bytes
    # 134,515,008 parameters in bfloat16.
    assert model.shape.checkpoint_bytes == 2 * 134_515_008 < model.download_bytes < 280e6

    serve(project, model="HuggingFaceTB/SmolLM2-no-such-model")
    assert "the hub has no model HuggingFaceTB/SmolLM2-no-such-model" in refusal(project, 1)


def test_a_moved_tag_and_an_index(project: Project) -> None:
    image = f"{project.sandbox.registry}/{project.namespace}:1"
    first = push(project, image, "first")
    serve(project, image=image)
    assert lock(project).images[0].digest == first

    second, arm = push(project, f"{image}-amd", "second"), push(project, f"{image}-arm", "second", "arm64")
    crane(project, "index", "append", "-m", f"{image}-arm", "-m", f"{image}-amd", "-t", image)
    assert lock(project).images[0].digest == first
    assert lock(project, "--update").images[0].digest == second
    serve(project, image=image, pool="arm")
    assert [image.digest for image in lock(project).images] == [arm]
    serve(project, image=f"{image}-none")
    assert "manifest unknown" in refusal(project, 1)


def test_a_registry_with_tls_and_a_login(project: Project, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    with socket.create_server(("127.0.0.1", 0)) as free:
        host = f"127.0.0.1:{free.getsockname()[1]}"
    key, certificate, settings = tmp_path / "key", tmp_path / "certificate", tmp_path / "registry.yml"
    subject = ["-subj", "/CN=registry", "-addext", "subjectAltName=IP:127.0.0.1"]
    project.sandbox.run(
        "openssl", "req", "-x509", "-noenc", "-newkey", "rsa:2048", "-keyout", key, "-out", certificate, *subject
    )
    (tmp_path / "htpasswd").write_text(HTPASSWD)
    registry_settings = {
        "version": 0.1,
        "storage": {"inmemory": {}},
        "http": {"addr": host, "tls": {"certificate": str(certificate), "key": str(key)}},
        "auth": {"htpasswd": {"realm": "test", "path": str(tmp_path / "htpasswd")}},
    }
    settings.write_text(json.dumps(registry_settings))
    for name, path in {
        "SSL_CERT_FILE": certificate,
        "REQUESTS_CA_BUNDLE": certificate,
        "DOCKER_CONFIG": tmp_path,
    }.items():
        monkeypatch.setitem(project.env, name, str(path))

    with project.start(
        f"{project.env['SANDBOX_CACHE']}/tools/deb/usr/bin/docker-registry", "serve", settings
    ) as server:
        eventually(lambda: "listening on" in server.output, "the registry", every=0.1)
        crane(project, "auth", "login", host, "-u", "ann", "-p", "correct horse")
        digest = push(project, f"{host}/private:1", "private")
        serve(project, image=f"{host}/private:1")
        assert lock(project).images[0].digest == digest
        crane(project, "auth", "logout", host)
        assert f"docker login {host}" in refusal(project, 2)
    assert f"cannot reach the registry {host}: Connection refused" in refusal(project, 2)


def test_weights_in_s3(project: Project, monkeypatch: pytest.MonkeyPatch) -> None:
    start_s3(project)
    endpoint = project.forward("s3", 8333)
    for name, value in (S3_KEYS | {"AWS_ENDPOINT_URL": endpoint}).items():
        monkeypatch.setitem(project.env, name, value)
    s3 = boto3.client("s3", endpoint_url=endpoint, **{name.lower(): value for name, value in S3_KEYS.items()})
    s3.create_bucket(Bucket="weights")
    for name, content in model_files().items():
        s3.put_object(Bucket="weights", Key=f"small/{name}", Body=content)
    serve(project, model="s3://weights/small")
    (first,) = lock(project).models
    assert first.shape
    assert first.shape.checkpoint_bytes == 2 * 256 * 64
    s3.put_object(Bucket="weights", Key="small/tokenizer_config.json", Body=b"{}")
    (second,) = lock(project, "--update").models
    assert (second.commit != first.commit, second.chat_template) == (True, False)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('GpuNodePool("a", {"gpu": "H100", "max_node": 2})', "did you mean maxNodes?"),
        ('{}["absent"]', "the Pulumi program raised KeyError: 'absent'"),
    ],
)
def test_a_programs_mistake_has_its_line(project: Project, line: str, message: str) -> None:
    serve(project)
    lock(project)
    stock = (project.folder / "__main__.py").read_text()
    project.write_program(f"from inferform import GpuNodePool\n{line}\n")
    try:
        text = refusal(project, 1)
    finally:
        project.write_program(stock)
    assert message in text
    assert "--> __main__.py:2" in text
