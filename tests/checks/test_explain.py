"""Every id can be explained, and the index is up to date."""

import re
from pathlib import Path

from inferform.checks.index import all_rules, markdown, sections
from tests.conftest import Cli

ROOT = Path(__file__).parents[2]


def test_the_index_is_up_to_date() -> None:
    fix = "run `inferform explain --markdown > docs/rules.md`"
    assert (ROOT / "docs" / "rules.md").read_text(encoding="utf-8") == markdown(), fix


def test_every_id_that_is_raised_can_be_explained() -> None:
    sources = [*(ROOT / "components").rglob("*.py"), *(ROOT / "stacks").glob("*.py")]
    text = "".join(path.read_text(encoding="utf-8") for path in sources)
    raised = set(re.findall(r'(?:Error\.of|\bFinding)\(\s*"([a-z-]+)"', text))
    assert "yaml" in raised
    assert raised - all_rules().keys() == set(), "add them to checks/input_errors.toml"
    assert [id for id in all_rules() if f'"{id}"' not in text] == [], "nothing raises these"


def test_each_id_has_one_entry_with_a_summary_and_an_explanation() -> None:
    entries = [rule for section in sections().values() for rule in section]
    assert len(entries) == len(all_rules())
    assert [rule.id for rule in entries if not (rule.summary and rule.explanation)] == []


def test_explain(cli: Cli) -> None:
    text = cli("explain", "error[tp-heads]:").stdout
    assert text.startswith("tp-heads: The tensor size must divide the attention heads.")
    assert "Source: https://" in text
    assert cli("explain", "limit-cost", "--format", "json").json()["rules"][0]["waivable"] is False
    assert "lock-damaged" in cli("explain").stdout


def test_an_unknown_id_gets_the_nearest(cli: Cli) -> None:
    result = cli("explain", "tp-head")
    assert (result.status, "did you mean tp-heads?" in result.stderr) == (1, True)
