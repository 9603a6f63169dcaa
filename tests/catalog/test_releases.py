import pytest
from packaging.version import Version

from inferform.catalog import history
from inferform.catalog.cuda import DriverFloor, driver_floor, lowest_cuda
from inferform.catalog.history import Lifetime
from inferform.catalog.pairs import pairing
from inferform.catalog.releases import ray_release, ray_versions, vllm_lifetime, vllm_release, vllm_versions


def test_no_minor_release_is_missing() -> None:
    for versions, oldest in ((vllm_versions(), 7), (ray_versions(), 43)):
        assert {version.minor for version in versions} == set(range(oldest, versions[-1].minor + 1))


def test_every_vllm_release_has_its_tables() -> None:
    for release in map(vllm_release, vllm_versions()):
        assert release.arguments["tensor_parallel_size"].types == ("integer",)
        assert release.flags["-tp"].name == "tensor_parallel_size"
        assert "port" in release.frontend_arguments
        assert "LlamaForCausalLM" in release.architectures
        assert "VLLM_HOST_IP" in release.variables
        assert "hermes" in release.tool_parsers
        assert release.quantizations["awq"] == (7, 5)
        assert driver_floor(release.torch_cuda)


@pytest.mark.parametrize(
    ("asked", "used", "outside"),
    [
        ("0.10.1.1", "0.10.1.1", False),
        ("0.8.5.post1", "0.8.5.post1", False),
        ("0.11.1rc2", "0.11.1", False),
        ("0.29.0+cpu", "0.29.0", False),
        ("0.13.7", "0.13.0", False),
        ("0.6.3", "0.7.0", True),
        ("9.0", str(vllm_versions()[-1]), True),
    ],
)
def test_the_nearest_release_stands_in(asked: str, used: str, outside: bool) -> None:
    release = vllm_release(Version(asked))
    assert (str(release.version), release.outside) == (used, outside)


def test_facts_change_in_patch_releases() -> None:
    before, after = vllm_release(Version("0.11.0")), vllm_release(Version("0.11.1"))
    assert (before.image_cuda, after.image_cuda) == ("12.8", "12.9")
    assert after.image_entrypoint == ("vllm", "serve") != before.image_entrypoint


def test_a_release_with_no_dockerfile_has_no_image_facts() -> None:
    release = vllm_release(Version("0.15.0"))
    assert (release.image_cuda, release.image_has_wget, release.torch_cuda) == (None, None, "12.8")


def test_lifetimes() -> None:
    assert vllm_lifetime("arguments", "device") == Lifetime(None, Version("0.10.0"), Version("0.9.2"))
    assert vllm_lifetime("architectures", "Qwen3MoeForCausalLM") == Lifetime(
        Version("0.8.4"), None, vllm_versions()[-1]
    )
    assert vllm_lifetime("variables", "USE_VLLM_V1") is None


@pytest.mark.parametrize(
    ("ray", "vllm", "verdict", "mention"),
    [
        ("2.60.0", "0.29.0", "matched", "0.29.0"),
        ("2.46.0", "0.8.5.post1", "matched", "0.8.5"),
        ("2.60.0", "0.30.0", "untested", "0.29.0"),
        ("2.44.1", "0.7.3", "untested", "ray==2.40.0"),
        ("2.44.1", "0.8.2", "broken", "parallel_config"),
        ("2.52.0", "0.11.2", "broken", "VLLM_USE_V1"),
        ("2.60.0", "0.28.0", "broken", "launchers.cli_args"),
        ("2.40.0", "0.29.0", "untested", "catalog"),
    ],
)
def test_pairs(ray: str, vllm: str, verdict: str, mention: str) -> None:
    pair = pairing(Version(ray), Version(vllm))
    assert pair.verdict == verdict
    assert mention in pair.reason


def test_each_ray_finds_every_name_in_the_vllm_it_was_built_against() -> None:
    """A name missing here is a fault of the generator, and would make sound pairs look broken."""
    for ray in ray_versions():
        needed = history.table_at("ray", "vllm_names", ray)
        assert needed.keys() <= history.table_at("vllm", "names", ray_release(ray).vllm).keys(), ray


def test_cuda() -> None:
    assert driver_floor("12.8.1") == DriverFloor(525, 570)
    assert driver_floor("13.2") == DriverFloor(580, None)
    assert driver_floor("99.0") is None
    assert (lowest_cuda((12, 0)), lowest_cuda((8, 6))) == ("12.8", None)
