"""The pages in Chromium. Set WHOPLAYS_TEST_SCREENSHOTS to a folder to keep a picture of each."""

import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from urllib.parse import quote

import pytest
from kafka import KafkaAdminClient
from playwright.sync_api import expect, sync_playwright

from stream_app.connection import connected
from stream_app.embedded import embedded_broker
from stream_app.producing import as_json, producing
from stream_app.records import by_partition, record_batches
from stream_app.topics import Topics
from tests.brokers import environment, unique_settings, wait_until
from tests.dashboard.conftest import AWKWARD, MARKUP, TOKEN, api
from whoplays.models import ModelFolder
from whoplays.texts import Texts
from whoplays_tools.dashboard.server import dashboard
from whoplays_tools.dashboard.settings import DashboardSettings

expect.set_options(timeout=90_000)

# The least contrast, as WCAG defines it, between any text and what is behind it.
LEAST_CONTRAST = """() => {
  const pen = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const paint = (colour) => {
    pen.fillStyle = colour;
    pen.fillRect(0, 0, 1, 1);
    const linear = [...pen.getImageData(0, 0, 1, 1).data].map((c) => ((c / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2] + 0.05;
  };
  const behind = (node) => node && (behind(node.parentElement), paint(getComputedStyle(node).backgroundColor));
  const worded = [...document.body.querySelectorAll("*")].filter(
    (node) => node.checkVisibility() && [...node.childNodes].some((child) => child.data?.trim()));
  return Math.min(...worded.map((node) => {
    const ratio = behind(node) / paint(getComputedStyle(node)[node instanceof SVGElement ? "fill" : "color"]);
    return Math.max(ratio, 1 / ratio);
  }));
}"""


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        pytest.skip("there is no Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def page(browser):
    """Fails its test on a script error, a breach of the content policy, or a request to anything but the dashboard."""
    page, faults = browser.new_page(), []
    page.set_default_timeout(90_000)
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
    page.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request.url))
    yield page
    page.close()
    assert not faults


def check_looks(page, name):
    """In light and dark, on a desk and on a phone: readable, no wider than the screen, and users' markup is text."""
    for scheme, width in [("light", 1280), ("dark", 360)]:
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 800})
        page.evaluate("new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn)))")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate(LEAST_CONTRAST) >= 4.5
        if folder := os.environ.get("WHOPLAYS_TEST_SCREENSHOTS"):
            page.screenshot(path=f"{folder}/{name}-{scheme}.png", full_page=True)
    assert MARKUP in page.locator("main").text_content()
    assert page.locator("main img").count() == 0


def tab_to(page, locator):
    for _ in range(60):
        page.keyboard.press("Tab")
        if locator.evaluate("element => element === document.activeElement"):
            return
    pytest.fail(f"the keyboard does not reach {locator}")


def test_the_overview_filters_pages_and_exports(page, url):
    page.goto(url)
    expect(page.get_by_text("1–15 of 19 accounts")).to_be_visible()  # noqa: RUF001
    expect(page.get_by_text("no proof against a customer")).to_be_visible()
    expect(page.get_by_text("--broker")).to_be_visible()
    check_looks(page, "overview")
    page.get_by_role("button", name="Next").click()
    expect(page.locator("tbody tr")).to_have_count(4)
    page.get_by_role("button", name="Too few plays").click()
    expect(page.locator("tbody a")).to_have_text(["007"])
    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()
    assert download.value.path().read_text().splitlines()[1].startswith("007,")
    page.get_by_role("link", name="007").click()
    expect(page.get_by_text("too few plays to tell")).to_be_visible()
    page.go_back()
    expect(page.locator("tbody a")).to_have_text(["007"])


def test_an_account_can_be_found_and_read_by_keyboard_and_without_colour(page, url):
    account = api(url, "accounts")["rows"][0]
    page.goto(url)
    tab_to(page, page.get_by_role("searchbox"))
    page.keyboard.type(account["account_id"] + "\n")
    expect(page.locator(".person")).to_have_count(account["people"])
    expect(page.get_by_text("no proof against a customer")).to_be_visible()
    shapes = page.locator(".chart .exemplar").and_(page.locator("path"))
    expect(shapes.first).to_be_visible()
    assert len(set(shapes.evaluate_all("marks => marks.map(mark => mark.getAttribute('d'))"))) == account["people"]

    tab_to(page, page.get_by_role("img", name="The sessions in order"))
    page.keyboard.press("End")
    expect(page.locator("#tip")).to_contain_text("% sure")
    latest = page.locator("#tip").text_content()
    for key in ("Tab", "Home", "Shift+Tab", "End"):  # slide to the first sessions, and go back to the timeline
        page.keyboard.press(key)
    assert page.locator("#tip").text_content() != latest
    check_looks(page, "account")


def test_an_awkward_id_stays_text_and_its_page_goes_when_it_is_erased(page, url, folder):
    page.goto(f"{url}#/?q={quote('=1+1')}")
    page.locator("tbody a").click()
    expect(page.get_by_role("heading", level=1)).to_have_text(AWKWARD)
    expect(page.locator(".offers li").first).to_be_visible()
    check_looks(page, "awkward")
    ModelFolder(folder).erase([AWKWARD])
    expect(page.get_by_text("no such account")).to_be_visible()


def test_the_theme_can_be_switched_and_is_kept(page, url):
    page.goto(url)
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.get_by_role("button", name="light and dark").click()
    page.reload()
    expect(page.locator("body")).not_to_have_css("background-color", light)


def test_signing_in_and_losing_the_server(page, folder):
    with dashboard(folder, settings=DashboardSettings(port=0, token=TOKEN)) as url:
        page.goto(url)
        for token, answer in [("wrong", "That is not the token"), (TOKEN, "Most likely shared")]:
            page.get_by_label("token").fill(token)
            page.keyboard.press("Enter")
            expect(page.get_by_text(answer)).to_be_visible()
        page.goto("about:blank")
        page.context.clear_cookies()
        page.goto(f"{url}?token={quote(TOKEN)}")
        expect(page.locator("tbody tr").first).to_be_visible()
        assert page.url == url
    expect(page.get_by_role("alert")).to_contain_text("out of date")


def test_live_plays_from_a_real_worker(page, folder, kafka, homes, tmp_path):
    plays = homes[1].filter(account_id=AWKWARD)
    with dashboard(folder, kafka, DashboardSettings(port=0)) as url, producing(kafka) as producer:
        producer.send_plays(plays[:20])
        producer.send(by_partition(Texts.of(["key"]), Texts.of([MARKUP]), producer.partitions))
        page.goto(f"{url}#/live")
        command = [sys.executable, "-m", "whoplays_tools", "worker", "--model", folder, "--state", tmp_path / "state"]
        with subprocess.Popen([*command, "--http-port", "0"], env=environment(kafka)) as worker:
            try:
                marks = page.get_by_role("img", name="The confidence").locator(".mark")
                expect(marks).to_have_count(20)
                producer.send_plays(plays[20:21])
                for partition in range(4):  # most are in the wrong partition, and reach their worker by forwarding
                    play = plays.slice(21 + partition, 1)
                    expect(marks).to_have_count(21 + partition)
                    producer.send({partition: record_batches(Texts.of(play["account_id"]), as_json(play))})
                expect(marks).to_have_count(25)
                expect(page.locator(".plays tbody tr").first).to_contain_text(f"{plays['timestamp'][24]:%H:%M:%S}")
                check_looks(page, "live")
                wait_until(lambda: api(url, "status")["stream"].get("lag") == 0)
                (reject,) = wait_until(lambda: api(url, "status")["stream"].get("reasons"))
                assert "JSON" in reject["reason"]
            finally:
                worker.terminate()
        producer.send_plays(plays[25:32])
        wait_until(lambda: api(url, "status")["stream"].get("lag") == 7)
        ModelFolder(folder).erase([AWKWARD])
        expect(page.locator(".plays tbody tr, .tiles button")).to_have_count(0)
        expect(marks).to_have_count(0)


def test_the_model_is_still_shown_when_the_broker_goes(page, folder):
    with ExitStack() as broker:
        kafka = unique_settings(broker.enter_context(embedded_broker()))
        with dashboard(folder, kafka, DashboardSettings(port=0)) as url:
            page.goto(url)
            expect(page.get_by_text("There is no Kafka topic")).to_be_visible()
            with connected(KafkaAdminClient, kafka) as admin:
                Topics(admin, kafka).prepare(4)
            expect(page.locator("#pulse")).to_have_text("No plays")
            broker.close()
            expect(page.locator("#pulse")).to_contain_text("No stream")
            expect(page.locator("tbody tr")).to_have_count(15)
