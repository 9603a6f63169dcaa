"""Images, from a registry that asks for logins, fails and refuses."""

import base64
import json
import os
from pathlib import Path
from typing import Any

import pytest

from inferform.errors import InferformError, InputError, UnavailableError
from inferform.resolve.credentials import find_credentials
from inferform.resolve.images import resolve_image
from inferform.resolve.reference import Reference, parse_reference
from tests.lock.servers import Registry, digest_of

DIGEST = digest_of(b"")
LOGIN = "ann:canary:word"
BASIC = base64.b64encode(LOGIN.encode()).decode()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ubuntu", Reference("docker.io", "library/ubuntu", None, None)),
        ("rayproject/ray-llm:2.60.0", Reference("docker.io", "rayproject/ray-llm", "2.60.0", None)),
        ("index.docker.io/a/b", Reference("docker.io", "a/b", None, None)),
        ("localhost/a", Reference("localhost", "a", None, None)),
        ("[::1]:5000/a:B", Reference("[::1]:5000", "a", "B", None)),
        (f"host:5000/a/b/c:1@{DIGEST}", Reference("host:5000", "a/b/c", "1", DIGEST)),
    ],
)
def test_references(text: str, expected: Reference) -> None:
    assert parse_reference(text) == expected


@pytest.mark.parametrize("text", ["", "https://quay.io/a", "a/B", "a:", "a b", "a@sha256:abc", "quay.io/../a", "a\n"])
def test_what_is_not_a_reference(text: str) -> None:
    with pytest.raises(InputError, match="is not an image reference"):
        parse_reference(text)


def versions(registry: Registry, name: str) -> dict[str, str]:
    image = resolve_image(f"{registry.host}/{name}", "amd64")
    facts = {part: getattr(image, part) for part in ("ray", "vllm", "python", "cuda")}
    return {part: f"{fact.version} {fact.origin}" for part, fact in facts.items() if fact}


def test_what_the_image_states_beats_its_tag(registry: Registry) -> None:
    env = ("CUDA_VERSION=12.8.1", "VLLM_VERSION=0.1", "PYTHON_VERSION=")
    registry.push("ray-llm:2.60.0-py312-cu130", env=env, **{"io.inferform.vllm": "0.28.0+cpu"})
    assert versions(registry, "ray-llm:2.60.0-py312-cu130") == {
        "ray": "2.60.0 inferred",
        "vllm": "0.28.0 read",
        "python": "3.12 inferred",
        "cuda": "12.8.1 read",
    }


def test_versions_where_the_tag_has_none(registry: Registry) -> None:
    registry.push("ray-llm:latest-cpu", **{"io.ray.ray-version": "2.60.0"})
    registry.push("ours:latest")
    assert versions(registry, "ray-llm:latest-cpu") == {
        "ray": "2.60.0 read",
        "vllm": "0.29.0 inferred",
        "python": "3.12 inferred",
    }
    assert versions(registry, "ours") == {}


def test_an_index_gives_the_plainest_image_of_the_architecture(registry: Registry) -> None:
    digests = {
        "unknown/unknown": DIGEST,
        "windows/amd64": DIGEST,
        "linux/amd64/v3": registry.push("a:v3", variant="3"),
        "linux/amd64": registry.push("a:amd"),
        "linux/arm64/v8": registry.push("a:arm", "arm64"),
    }
    index = registry.push_index("a:1", digests)
    assert resolve_image(f"{registry.host}/a:1", "amd64").pinned == f"{registry.host}/a@{digests['linux/amd64']}"
    assert resolve_image(f"{registry.host}/a:gone@{index}", "arm64").digest == digests["linux/arm64/v8"]


def test_an_image_for_other_nodes(registry: Registry) -> None:
    registry.push_index("a:1", {"linux/amd64": registry.push("a:single"), "unknown/unknown": DIGEST})
    for tag in ("1", "single"):
        with pytest.raises(InputError, match="is built for linux/amd64, and the pool's nodes are linux/arm64"):
            resolve_image(f"{registry.host}/a:{tag}", "arm64")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"schemaVersion": 1, "fsLayers": []}, "is not an OCI or Docker v2 container image"),
        ({"config": {"digest": "../../token"}}, "is not an OCI or Docker v2 container image"),
        (b"<html>Sign in</html>", "is not JSON"),
    ],
)
def test_what_is_not_an_image(registry: Registry, content: Any, message: str) -> None:
    registry.put("a:1", content)
    with pytest.raises(InferformError, match=message):
        resolve_image(f"{registry.host}/a:1", "amd64")


def test_bytes_must_match_their_digest(registry: Registry) -> None:
    registry.content[f"a:{DIGEST}"] = b"{}"
    with pytest.raises(UnavailableError, match="does not match its digest"):
        resolve_image(f"{registry.host}/a@{DIGEST}", "amd64")


def test_passing_failures_are_retried_and_lasting_ones_named(registry: Registry) -> None:
    digest = registry.push("a:1")
    registry.canned = [(503, b"", {}), (429, b"", {"Retry-After": "0"})]
    assert resolve_image(f"{registry.host}/a:1", "amd64").digest == digest
    registry.canned = [(429, {"errors": [{"message": "pull rate\nlimit"}]}, {})] * 4
    with pytest.raises(UnavailableError, match=r"HTTP 429: pull rate limit"):
        resolve_image(f"{registry.host}/a:1", "amd64")


def test_an_anonymous_token(registry: Registry) -> None:
    registry.scheme, digest = "Bearer", registry.push("team/a:1")
    assert resolve_image(f"{registry.host}/team/a:1", "amd64").digest == digest
    asked = [request.query for request in registry.requests if request.path == "/token"]
    assert asked == [{"service": "a,b", "scope": "repository:team/a:pull"}]


@pytest.fixture
def private(registry: Registry, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Registry:
    registry.scheme, registry.login = "Bearer", LOGIN
    registry.push("a:1")
    answers = {"good": ("ann", "canary:word"), "token": ("<token>", "refresh"), "stale": ("ann", "canary")}
    for name, (user, secret) in answers.items():
        answer = json.dumps({"Username": user, "Secret": secret})
        helper = tmp_path / f"docker-credential-{name}"
        helper.write_text(f"#!/bin/sh\n[ \"$1 $(cat)\" = 'get {registry.host}' ] && echo '{answer}'\n")
        helper.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    return registry


def log_in(folder: Path, registry: Registry, config: Any) -> None:
    (folder / "config.json").write_text(json.dumps(config).replace("HOST", registry.host))


@pytest.mark.parametrize(
    ("scheme", "config"),
    [
        ("Basic", {"auths": {"HOST": {"auth": BASIC}}}),
        ("Bearer", {"auths": {"https://HOST/v2/": {"username": "ann", "password": "canary:word"}}}),
        ("Bearer", {"auths": {"HOST": {"identitytoken": "refresh"}}}),
        ("Bearer", {"credsStore": "good", "auths": {"HOST": {}}}),
        ("Bearer", {"credsStore": "stale", "credHelpers": {"HOST": "token"}}),
        ("Bearer", {"credsStore": "absent", "auths": {"HOST": {"auth": BASIC}}}),
    ],
)
def test_dockers_logins(private: Registry, tmp_path: Path, scheme: str, config: Any) -> None:
    private.scheme = scheme
    log_in(tmp_path, private, config)
    assert resolve_image(f"{private.host}/a:1", "amd64").download_bytes == 1000


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"auths": {"elsewhere": {"auth": BASIC}}}, "with no credentials (HTTP 401"),
        ({"credsStore": "stale"}, "with the credentials from docker-credential-stale"),
        ({"credsStore": "absent"}, "docker-credential-absent is not on PATH"),
        ([], "cannot be read as Docker's configuration"),
    ],
)
def test_a_refusal_says_which_login_was_tried(private: Registry, tmp_path: Path, config: Any, cause: str) -> None:
    log_in(tmp_path, private, config)
    with pytest.raises(UnavailableError) as raised:
        resolve_image(f"{private.host}/a:1", "amd64")
    assert cause in str(raised.value)
    assert f"docker login {private.host}" in str(raised.value)
    assert "canary" not in str(raised.value)


def test_docker_hubs_key(tmp_path: Path) -> None:
    (tmp_path / "config.json").write_text(json.dumps({"auths": {"https://index.docker.io/v1/": {"auth": BASIC}}}))
    assert find_credentials("docker.io").basic == BASIC


def test_a_redirect_to_storage_carries_no_login(private: Registry, tmp_path: Path) -> None:
    storage = Registry()
    storage.content, private.scheme = private.content, "Basic"
    log_in(tmp_path, private, {"auths": {"HOST": {"auth": BASIC}}})
    private.canned = [(401, b"", {"WWW-Authenticate": "Basic"}), (307, b"", {"Location": f"{storage.url}/v2/a/m/1"})]
    resolve_image(f"{private.host}/a:1", "amd64")
    storage.close()
    assert [request.authorization for request in storage.requests] == [None]
