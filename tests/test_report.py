"""The report, in headless Chromium."""

import gymnasium
import pytest
from selenium.webdriver import ActionChains, Keys

from bellmap import Model

pytestmark = pytest.mark.slow
HOSTILE = '"><img src=x onerror=alert(1)></style></title><!--' + "w" * 300


@pytest.fixture
def show(browser, tmp_path):
    def show(result):
        result.report(tmp_path / "report.html")
        browser.get((tmp_path / "report.html").as_uri())
        return lambda selector: browser.find_elements("css selector", selector)

    yield show
    browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": []})
    assert browser.get_log("browser") == []


@pytest.fixture(scope="module")
def lake():
    model = Model.from_gymnasium(gymnasium.make("FrozenLake-v1"), gamma=0.99)
    return model.with_reward("alive", lambda t: t["reward"] + 0.1).compare("reward", "alive")


def test_it_opens_with_the_verdict_and_draws_each_figure(show, lake):
    find = show(lake)
    assert find("h1")[0].text.startswith("Different") and "Regret 0.542" in find("p")[0].text
    assert "bonus of 0.1" in find("li")[0].text
    assert [len(part.find_elements("css selector", "svg")) for part in find("details")] == [
        2,
        2,
        3,
        2,
        1,
    ]
    # The best first move on slippery ice is left, though it can only slide down.
    shaft = find("details")[2].find_element("css selector", "polyline").get_dom_attribute("points")
    (x0, y0), (x1, y1) = (map(float, point.split(",")) for point in shaft.split())
    assert x1 < x0 and y1 == y0


def test_the_keyboard_reaches_and_folds_each_section(show, lake, browser):
    find = show(lake)
    ActionChains(browser).send_keys(Keys.TAB, Keys.TAB, Keys.ENTER).perform()
    assert [part.get_property("open") for part in find("details")] == [
        True,
        False,
        True,
        True,
        True,
    ]


def test_figures_follow_dark_mode(show, lake, browser):
    text = show(lake)("svg text")[0]
    for scheme, ink in [("light", "rgb(0, 0, 0)"), ("dark", "rgb(255, 255, 255)")]:
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
        assert text.value_of_css_property("fill") == ink


def test_it_fits_a_phone_loads_nothing_and_keeps_labels_as_text(show, browser):
    table = {
        "state": [HOSTILE, HOSTILE],
        "action": ["<b>stay", "go"],
        "next_state": [HOSTILE, "</text>"],
        "probability": [1, 1],
        "reward": [0, 1],
        HOSTILE: [1, 1],
    }
    find = show(Model.from_table(table, gamma=0.9).compare("reward", HOSTILE))
    phone = {"width": 340, "height": 700, "deviceScaleFactor": 2, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    assert browser.execute_script("return document.documentElement.scrollWidth") <= 340
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0
    assert HOSTILE in find("h1")[0].text and "<b>stay" in find("main")[0].text
    assert find("img, b, script") == []
