"""Pages of `report --format html` in Chromium. No test may leave an error in its console, or cause a request."""

import json
import os

import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from support.needs import program
from support.pages import ASSEMBLY, SOURCE, line_of, page_of, report, write_kernel

FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --disable-dev-shm-usage --window-size=1366,900"""


class Browser:
    def __init__(self, driver):
        self.driver = driver

    def open(self, path, fragment=""):
        self.driver.get(path.as_uri() + fragment)

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((each) => each.textContent)"
        return self.driver.execute_script(script, selector)

    def lines(self, pane, state="[aria-selected]"):
        return [*map(int, self.texts(f"#{pane} .line{state} .gutter"))]

    def click_line(self, pane, number):
        self.driver.find_element(By.XPATH, f"//*[@id='{pane}']//*[contains(@class, 'gutter')][.='{number}']").click()

    def press(self, *keys):
        self.driver.switch_to.active_element.send_keys(*keys)

    def until(self, holds):
        WebDriverWait(self.driver, 30, poll_frequency=0.02).until(lambda _: holds())

    def is_in_sight(self, selector):
        script = """const box = arguments[0].getBoundingClientRect();
            return arguments[0].contains(document.elementFromPoint(box.x + 20, box.y + box.height / 2))"""
        return self.driver.execute_script(script, self.find(selector))


@pytest.fixture(scope="module")
def driver():
    """Given both programs, Selenium does not start its manager, which would download and send statistics."""
    options = webdriver.ChromeOptions()
    options.binary_location = program("chromium")
    for flag in FLAGS.split() + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(program("chromedriver"))) as started:
        yield started


@pytest.fixture
def browser(driver):
    driver.get("about:blank")
    driver.get_log("performance")
    yield Browser(driver)
    events = [json.loads(each["message"])["message"] for each in driver.get_log("performance")]
    urls = {each["params"]["request"]["url"] for each in events if each["method"] == "Network.requestWillBeSent"}
    assert urls - {"data:,"} == {driver.current_url.partition("#")[0]}
    assert driver.get_log("browser") == []


def written(folder, *given, status=0):
    (path := folder / "page.html").write_text(page_of(*given, status=status), encoding="utf-8")
    return path


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    return written(folder, write_kernel(folder))


def test_lines_are_linked_both_ways_by_click_and_by_key(browser, page):
    of_line_7 = [*map(line_of, ["s_mov_b32", "s_sub", "s_cmp", "s_cbranch"])]
    browser.open(page)
    browser.click_line("source", 7)
    assert browser.lines("assembly", ".linked") == of_line_7
    browser.until(lambda: browser.driver.current_url.endswith("#source=columns.py:7"))
    browser.press(Keys.RIGHT, Keys.ENTER)
    assert browser.lines("assembly") == [of_line_7[1]]
    browser.press(Keys.UP)
    assert (browser.lines("assembly"), browser.lines("source")) == ([line_of("s_waitcnt")], [8])
    browser.press(Keys.LEFT, Keys.DOWN)
    assert browser.lines("assembly", ".linked") == [line_of("v_lshlrev_b32 v5"), line_of("global_store_dword v5")]
    browser.click_line("assembly", line_of("ds_write"))
    assert browser.texts("#source [aria-selected] .text") == ["    tile[lane] = lane"]
    browser.until(lambda: browser.driver.current_url.endswith(f"#asm={line_of('ds_write')}"))


def test_a_finding_leads_to_the_picture_of_its_lanes(browser, page):
    browser.open(page, "#source=columns.py:6")
    assert browser.lines("source") == [6]
    browser.driver.find_element(By.PARTIAL_LINK_TEXT, "32-way bank conflict").click()
    browser.until(lambda: browser.lines("assembly") == [line_of("ds_read")])
    assert browser.texts("#access .piece") == [*map(str, range(64))]
    assert len(browser.texts("#access .row.conflict")) == 62
    ActionChains(browser.driver, duration=0).move_to_element(browser.find("#access .conflict .piece")).perform()
    assert browser.texts("#access .reading") == ["lane 1: bank 0, at byte 128"]
    browser.press("a")
    assert browser.texts("#access h3") == ["64 cache lines, where 2 would do"]
    assert len(browser.texts("#access .row")) == 64
    browser.press("a")
    assert "--arg K=V" in browser.find("#access").text and not browser.texts("#access svg")


def test_the_curve_leads_to_an_instruction(browser, page):
    browser.open(page, "#asm=1")
    browser.until(lambda: browser.texts("#curve .peak") == ["peak 3"])
    loop = browser.find("#curve .loop")  # of five instructions
    ActionChains(browser.driver, duration=0).move_to_element(loop).click().perform()
    assert browser.lines("assembly") == [line_of("s_sub")]


def test_a_fragment_brings_a_far_line_into_sight(browser, tmp_path):
    long = ASSEMBLY.replace("  s_endpgm", "  s_nop 0\n" * 1000 + "  s_endpgm")
    browser.open(written(tmp_path, write_kernel(tmp_path, long)), "#asm=900")
    assert browser.lines("assembly") == [900]
    browser.until(lambda: browser.is_in_sight("#assembly [aria-selected]"))


def test_an_index_has_each_kernel_and_what_was_refused(browser, tmp_path):
    path = write_kernel(tmp_path)
    report(path, "--format=json", "-o", tmp_path / "saved.json")
    (tmp_path / "host.ll").write_text(
        'declare void @g(...)\ndefine void @f() {\n call void asm "", "{q9}"(i32 1)\n ret void\n}'
    )
    given = [path, *(tmp_path / name for name in ("saved.json", "gone.s", "host.ll"))]
    browser.open(written(tmp_path, *given, status=1))
    assert browser.texts("#index a") == ["columns", "columns", "f"]
    assert "gone.s" in browser.find("#refused").text
    for position, words in enumerate(["ds_read_b32", "from a saved report", "no machine level"], 1):
        browser.find(f"#index tr:nth-child({position}) a").click()
        browser.until(lambda words=words: words in browser.texts("main")[0])
        assert len(browser.texts("#explorer")) == (position == 1)
        browser.find("#all").click()
        browser.until(lambda: browser.texts("#index"))


def test_the_users_text_stays_text(browser, tmp_path):
    markup = "<!--<script></script><img src=x onerror=alert(1)>'&amp;$data${style}"
    name, file = f"k{markup}", "<u>a&b#c %41.py"
    folder = tmp_path / "<b onclick='x'>\x1b"
    folder.mkdir()
    (folder / file).write_text(SOURCE.replace("= lane\n", f'= "{markup}\u202e\x07\u2028é"\n', 1), encoding="utf-8")
    text = ASSEMBLY.replace("the columns", f"{markup}\u202e").replace("columns.py", file)
    text = text.replace("    .args:", "    .vgpr_spill_count: 1\n    .sgpr_spill_count: 0\n    .args:")  # for a message
    path = write_kernel(folder, text.replace("columns", f'"{name}"'), None)
    browser.open(written(tmp_path, path, folder / "<s>.s", status=1))
    assert browser.texts("h1") == [name] and name in browser.driver.title
    assert f'    tile[lane] = "{markup}\\u202e\\x07\\u2028é"' in browser.texts("#source .text")
    assert browser.texts("#assembly i") == [f" ; {markup}\\u202e"]
    assert "<b onclick='x'>\\x1b/<s>.s" in browser.texts("#refused")[0]
    assert any(name in each for each in browser.texts("#findings li"))
    assert not browser.texts("img, u, s, [onclick], [onerror]") and len(browser.texts("script")) == 2
    browser.click_line("source", 9)
    browser.until(lambda: "#source=" in browser.driver.current_url)
    browser.driver.refresh()
    assert browser.lines("source") == [9]


def test_the_policy_stops_a_script_that_is_not_the_pages_own(browser, page, tmp_path):
    (edited := tmp_path / "edited.html").write_text(
        page.read_text().replace("<main>", "<script>ran = 1</script><main>")
    )
    browser.open(edited)
    assert browser.texts("h1") == ["columns"] and browser.driver.execute_script("return window.ran") is None
    assert "Content Security Policy" in browser.driver.get_log("browser")[0]["message"]
