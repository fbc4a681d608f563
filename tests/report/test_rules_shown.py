"""A result says under which rules it was made, and claims no more than they give."""

from report.pages import SITES, read, row_fit, words

import hushfit
from hushfit.protocols.rows import releases


def test_default_rules_are_named_without_a_warning():
    fit = row_fit("y ~ x")
    [item] = fit.as_json()
    assert item["rules"]["sites"] == 3 and not any("loosened" in each for each in item["warnings"])
    text = " ".join(fit.summary().split())
    assert "level_rows: 5" in text and "No site's own sums" in text
    assert releases.ROWS.words in text and releases.LEVELS.words not in text


def test_two_sites_are_told_that_their_sums_were_opened(tmp_path):
    two = {name: SITES[name] for name in ("north", "south")}
    fit = hushfit.fit("y ~ x", two, split="rows", rules={"sites": 2, "level_rows": 6})
    fit.save(tmp_path / "fit.json")
    for result in fit, hushfit.load(tmp_path / "fit.json"):
        [warning] = [each for each in result.as_json()[0]["warnings"] if "loosened" in each]
        assert "sites was loosened from 3 to 2" in warning and result.rules["level_rows"] == 6
        text = " ".join(result.summary().split())
        assert warning in text and "learned the other's own sums" in text
        assert "No site's own sums" not in text
    assert warning in words(read(fit.report(tmp_path / "fit.html")).select_one(".warnings"))


def test_check_warns_of_a_loosened_rule(stage):
    stage.sites(rules={"level_rows": 2})
    text = " ".join(hushfit.check("study.toml", "west", "west.csv").summary().split())
    assert "level_rows was loosened from 5 to 2" in text and releases.ROWS.words in text
