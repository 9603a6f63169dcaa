"""A build on top of vLLM's image may hold the model or a package, so what the stock image lacks is no error there."""

import pytest

from tests.checks.test_containers_and_operators import kserve
from tests.checks.test_pod_side import IMAGE, server
from tests.readers.manifests import MODEL, check, deployment, pod


def kserve_without_storage(image):
    service = kserve("--model /mnt/models --port 8080")
    service["spec"]["predictor"]["containers"][0]["image"] = image
    return service


NEEDS_THE_MODEL = {
    "server-address": lambda image: server(image=image, env={"HF_ENDPOINT": "hub.example"}),
    "disk-too-small": lambda image: server(image=image, limits={"ephemeral-storage": "100Mi"}),
    "operator-spec": kserve_without_storage,
}
STOCK = [IMAGE, f"mirror.example/{IMAGE}", f"{IMAGE}@sha256:{'0' * 64}"]
OWN = [f"{IMAGE}-with-weights", IMAGE.replace("vllm/", "registry.example/team/", 1)]


@pytest.mark.parametrize("rule", NEEDS_THE_MODEL)
@pytest.mark.parametrize("image", STOCK + OWN)
def test_a_model_that_cannot_arrive_is_an_error_only_in_a_stock_image(rule, image):
    found = [each.severity for each in check([NEEDS_THE_MODEL[rule](image)]) if each.rule == rule]
    assert found == ["error" if image in STOCK else "warning"]


@pytest.mark.parametrize("image", STOCK + OWN)
def test_omni_is_judged_as_one_engine_only_in_a_stock_image(image):
    findings = check([deployment(pod(f"vllm serve {MODEL} --omni --tensor-parallel-size 8", image))])
    errors = {each.rule for each in findings if each.severity == "error"}
    assert "omni-missing" in errors if image in STOCK else not errors


@pytest.mark.parametrize(("suffix", "refused"), [("", True), ("-cu130", True), ("-ubuntu2404", False)])
def test_a_variant_on_another_base_is_not_held_to_the_default_images_shell(suffix, refused):
    template = pod(["sh", "-c", f"set -o pipefail; vllm serve {MODEL}"], IMAGE + suffix)
    errors = {each.rule for each in check([deployment(template)]) if each.severity == "error"}
    assert errors == ({"start-script"} if refused else set())
