"""The page that plays the learners, in headless Chromium."""

import pytest
from selenium.webdriver import Keys
from selenium.webdriver.support.ui import Select, WebDriverWait

from bellmap import Model

pytestmark = pytest.mark.slow
HOSTILE = "</script><img src=x onerror=alert(1)><!--"


@pytest.fixture(scope="module")
def region():
    table = {
        "state": [HOSTILE, HOSTILE, "b", "b"],
        "action": ["<stay>", "go", "<stay>", "go"],
        "next_state": [HOSTILE, "b", "b", HOSTILE],
        "reward": [0, -1, 2, 0.5],
    }
    return Model.from_table(table, gamma=0.8).polytope()


@pytest.fixture
def page(browser, region, tmp_path):
    region.save_page(tmp_path / "page.html", "policy-gradient", logits=[2, 1], steps=12)
    browser.get((tmp_path / "page.html").as_uri())
    yield lambda selector: browser.find_element("css selector", selector)
    assert browser.get_log("browser") == []


def values(page):
    return [float(page(f"#readout tr:nth-child({row}) td:nth-child(2)").text) for row in (1, 2)]


def test_each_learner_and_start_shows_its_own_run(page, region):
    assert page("#step").text == "0 of 12"
    assert Select(page("#learner")).first_selected_option.text == "Policy gradient"
    for index, method in [(0, "value-iteration"), (4, "natural-gradient"), (5, "cross-entropy")]:
        for start, logits in [("your start", [2, 1]), ("logits -1, -5", [-1, -5])]:
            Select(page("#learner")).select_by_index(index)
            Select(page("#start")).select_by_visible_text(start)
            page("#slider").send_keys(Keys.HOME, Keys.ARROW_RIGHT * 4)
            page("#back").click()
            expected = region.learn(method, logits=logits, steps=3).final
            assert values(page) == pytest.approx(expected, abs=1e-4)
    assert len(page("#trail").find_elements("css selector", "circle")) == 4


def test_playing_stops_on_the_optimum_and_can_be_paused(page, browser, region):
    Select(page("#learner")).select_by_visible_text("Policy iteration")
    page("#play").send_keys(Keys.ENTER)
    assert page("#play").text == "Pause"
    WebDriverWait(browser, 20).until(lambda _: page("#play").text == "Play")
    assert page("#step").text == "12 of 12" and values(page) == pytest.approx(region.best, abs=1e-4)
    dot, star = page("#trail circle:last-child").rect, page("polygon[fill='#f0e442']").rect
    assert dot["x"] + dot["width"] / 2 == pytest.approx(star["x"] + star["width"] / 2, abs=1)
    browser.execute_script("const play = arguments[0]; play.click(); play.click()", page("#play"))
    assert (page("#step").text, page("#play").text) == ("0 of 12", "Play")


def test_it_fits_a_phone_loads_nothing_and_keeps_labels_as_text(page, browser):
    phone = {"width": 340, "height": 700, "deviceScaleFactor": 2, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    assert browser.execute_script("return document.documentElement.scrollWidth") <= 340
    browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0
    assert (
        page("#readout td").text.startswith("</script><img") and "<stay>" in page("#readout").text
    )
    assert browser.find_elements("css selector", "img") == []
