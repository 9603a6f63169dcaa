import pytest

from inferform.errors import InputError
from inferform.manifests.operator import chart_values
from inferform.spec.operator import OperatorSpec
from inferform.spec.validate import validate

DIGEST = "sha256:" + "0" * 64


@pytest.mark.parametrize(
    ("image", "pulled"),
    [
        ("mirror.example/kuberay/operator", "mirror.example/kuberay/operator:v1.7.0"),
        ("localhost:5000/operator", "localhost:5000/operator:v1.7.0"),
        ("localhost:5000/operator:patched", "localhost:5000/operator:patched"),
        (f"localhost:5000/operator@{DIGEST}", f"localhost:5000/operator@{DIGEST}"),
        (f"operator:v1.7.1@{DIGEST}", f"operator:v1.7.1@{DIGEST}"),
    ],
)
def test_the_chart_joins_the_image_back_together(image: str, pulled: str) -> None:
    values = {"tag": "v1.7.0"} | chart_values(validate(OperatorSpec, {"image": image}))["image"]
    assert f"{values['repository']}:{values['tag']}" == pulled


def test_values_merge_over_the_fields() -> None:
    given = {"image": "a/b:c", "pullSecrets": ["s"], "values": {"image": {"pullPolicy": "Always"}, "replicas": 2}}
    assert chart_values(validate(OperatorSpec, given)) == {
        "image": {"repository": "a/b", "tag": "c", "pullPolicy": "Always"},
        "imagePullSecrets": [{"name": "s"}],
        "replicas": 2,
    }


@pytest.mark.parametrize(("written", "version"), [("v1.7.0", "1.7.0"), ("1.10.2", "1.10.2"), ("2.0.0-rc.0",) * 2])
def test_versions(written: str, version: str) -> None:
    assert validate(OperatorSpec, {"version": written}).version == version


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"version": "1.6.2"}, "KubeRay 1.6.2 cannot suspend"),
        ({"version": 1.7}, "all three numbers"),
        ({"version": "latest"}, "all three numbers"),
        ({"installed": True, "pullSecrets": ["s"]}, "pullSecrets would have no effect"),
        ({"chart": "oci://mirror.example/chart", "repository": "https://mirror.example"}, "remove `repository`"),
    ],
)
def test_refusals(given: dict[str, object], words: str) -> None:
    with pytest.raises(InputError, match=words):
        validate(OperatorSpec, given)
