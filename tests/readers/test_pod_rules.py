from typing import Any

import pytest

from tests.readers.cases import CASES
from tests.readers.manifests import check


@pytest.mark.parametrize(("objects", "expected"), CASES.values(), ids=CASES)
def test_gives_exactly_these_findings(objects: Any, expected: str) -> None:
    findings = [finding for finding in check([objects]) if finding.severity != "note"]
    found = [finding.rule + "?" * (finding.severity == "warning") for finding in findings]
    assert sorted(found) == sorted(expected.split()), "\n".join(map(str, findings))
    assert all(finding.fix and finding.place.path for finding in findings)
