import pytest

from inferform.checks.context import Context
from inferform.checks.namesakes import namesake_of
from inferform.checks.runner import check_description
from inferform.readers.objects import read_objects
from tests.checks.setups import deployment

QWEN = "Qwen/Qwen2.5-7B-Instruct"


@pytest.mark.parametrize(
    ("location", "expected"),
    [
        ("/models/Qwen2.5-7B-Instruct/", QWEN),
        ("s3://weights/qwen2.5-7b-instruct", QWEN),
        ("/cache/models--Qwen--Qwen2.5-7B-Instruct/snapshots/0a1b", QWEN),
        ("/models/Qwen2.5-7B-Instruct-pruned", None),
        ("someone/Qwen2.5-7B-Instruct", None),
        ("/", None),
    ],
)
def test_names(location: str, expected: str | None) -> None:
    assert namesake_of(location) == expected


def test_a_namesake_warns_and_leaves_other_errors_as_they_are() -> None:
    manifest = deployment("/models/Qwen2.5-7B-Instruct -tp 8 --dtype bf16")
    findings = check_description(read_objects([manifest]), Context())
    [heads] = [finding for finding in findings if finding.rule == "tp-heads"]
    assert heads.severity == "warning"
    assert heads.message.endswith(f"(if it is a copy of {QWEN})")
    assert [finding.severity for finding in findings if finding.rule == "argument-value"] == ["error"]
