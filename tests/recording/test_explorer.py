import pytest
from browser import chromium, visit  # noqa: F401
from recording import toys
from recording.toys import INPUTS, SECRET

import hushfit
from hushfit.inspection import api
from hushfit.protocols.blocks.announcement import announce
from hushfit.sim import run
from hushfit.sim.audit import Finding

MARKUP = "</script><img src=x onerror=alert(1)>"


@pytest.fixture
def explore(visit, tmp_path):  # noqa: F811
    def open_report(source, findings=(), **options):
        hushfit.inspect(source, findings=findings).report(tmp_path / "page.html", **options)
        return visit(tmp_path / "page.html")

    return open_report


def test_calls_fold_and_filter(explore, scored):
    page = explore(scored[0])
    assert page.locator("#head .party").all_inner_texts() == ["alice", "bob"] * 2
    assert page.locator("#head .stand-in").inner_text() == "bob"
    assert page.locator("#secrets").count() == 0
    page.click("#fold")
    assert page.locator(".message").count() == 0
    page.locator(".call[title='score']").click()
    page.locator(".call", has_text="edges").click()
    page.locator(".call", has_text="residual").click()
    page.locator(".call", has_text="opening").press("Enter")
    assert page.locator(".message .arrow").count() == 4
    assert page.locator(".message .simulated .made-up").count() == 1
    page.fill("#filter", "base-ot")
    assert page.locator(".message").count() == len(
        hushfit.inspect(scored[0]).messages(path="base-ot")
    )
    page.select_option("#party", "everyone")
    assert page.locator(".simulated").count() == 0


def test_the_filter_picks_what_path_does(explore, scored):
    page, seen = explore(scored[0]), hushfit.inspect(scored[0])
    page.select_option("#party", "everyone")
    counts = set()
    for pattern in [
        "band/comparison",
        "/Residual/",
        "*-ot",
        "comp*i*on",
        "lookup#2",
        "ot-set-up*",
        "part",
        "ot",
    ]:
        page.fill("#filter", pattern)
        counts.add(count := len(seen.messages(path=pattern)))
        assert page.inner_text("#count").startswith(f"{count} message"), pattern
    assert len(counts) > 4


def test_arrow_keys_walk_the_tree(explore, toy):
    page = explore(toy[0])
    page.click("#fold")
    top = page.locator(".call", has_text="total")
    top.focus()

    def after(*keys):
        for key in keys:
            page.keyboard.press(key)
        return page.locator(":focus").get_attribute("aria-level"), top.get_attribute(
            "aria-expanded"
        )

    assert after("ArrowRight") == ("1", "true")
    assert after("ArrowRight", "ArrowDown") == ("2", "true")
    assert after("ArrowLeft") == ("1", "true")
    assert after("ArrowLeft") == ("1", "false")
    assert page.locator("#rows [tabindex='0']").count() == 1


def test_lanes_keep_their_names_and_a_phone_is_told_of_those_out_of_sight(explore):
    names = [f"hospital-of-the-north-{index}" for index in range(5)]
    page = explore(run(announce, dict.fromkeys(names, 1), int, views=True))
    clipped = "all => all.filter(tag => tag.scrollWidth > tag.clientWidth + 1).length"
    assert page.locator("#sideways").is_hidden()
    page.set_viewport_size({"width": 380, "height": 800})
    page.wait_for_selector("#sideways")
    assert page.eval_on_selector_all(".party", clipped) == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_arrows_run_between_their_lanes_and_values_sit_side_by_side(explore, toy):
    page = explore(toy[0], secrets=True)
    assert "This page holds secrets" in page.inner_text("#secrets")
    page.select_option("#party", "bob")
    row = page.locator(".message", has_text="Modulus")
    arrow = row.locator(".arrow.back").first.bounding_box()
    alice, bob = (tag.bounding_box() for tag in page.locator("#head .party").all()[:2])
    assert arrow["x"] == pytest.approx(alice["x"] + alice["width"] / 2, abs=2)
    assert arrow["x"] + arrow["width"] == pytest.approx(bob["x"] + bob["width"] / 2, abs=2)
    page.locator(".message", has_text="Sealed").click()
    assert page.locator("#details h3").all_inner_texts() == ["Real", "Simulated for bob"]
    assert page.inner_text("#details").count("[7, -3, …]") == 2
    page.locator(".call", has_text="total").click()
    assert str(SECRET + 10) in page.inner_text("#details")


def test_a_finding_deep_in_a_long_run_is_in_sight_at_once(explore):
    done = run(toys.total, INPUTS, 200, views=True)
    page = explore(done, [Finding("values", "it is constant", "bob", "total/deal#160", "Masked")])
    marked = page.locator(".message.bad")
    assert marked.get_attribute("title") == "total/deal#160"
    assert 0 < marked.bounding_box()["y"] < 900
    assert "it is constant" in page.inner_text("#details")
    assert page.locator("#rows .row").count() < 170
    page.click(".more")
    assert page.locator(".call").count() == 201


def test_a_difference_is_marked_and_markup_stays_text(explore):
    done = run(toys.clumsy, {MARKUP: MARKUP, "__proto__": None}, views=True)
    page = explore(done, [Finding("shapes", MARKUP, "__proto__", "clumsy", "Note")], secrets=True)
    assert page.locator(".message .badge").all_inner_texts() == ["finding", "differs"]
    assert "differ in 1 message" in page.inner_text("#notices")
    assert page.inner_text("#details").count(MARKUP) == 3
    assert MARKUP in page.inner_text(".masthead")
    assert page.locator("img").count() == 0


def test_too_many_messages_for_a_page(toy, tmp_path, monkeypatch):
    monkeypatch.setattr(api, "MOST_IN_PAGE", 5)
    with pytest.raises(hushfit.BadInput, match="narrow it with --path"):
        hushfit.inspect(toy[0]).report(tmp_path / "page.html")
    assert not list(tmp_path.iterdir())
