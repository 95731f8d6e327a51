"""Keys, the page's own files, and other ways to use it."""

import re

import httpx
import pytest
from playwright.sync_api import expect

from support.browser import new_page
from support.page import clipboard, enter, expect_count, settled, visit
from support.reference import STARTER
from support.server import KEY, serve
from support.toy_models import tool


def test_the_printed_link_opens_ready_and_its_key_is_in_no_url_or_log(blank):
    urls = []
    blank.on("request", lambda request: urls.append(request.url))
    with serve("--access-log", key=None) as server:
        link, key = re.search(r"(http\S+#key=(\S+))", server.output).groups()
        blank.goto(link)
        expect(blank.locator("#input")).to_be_focused()
        assert blank.input_value("#model") == STARTER
        blank.keyboard.type("Hello")
        expect_count(blank, 1)
        history = blank.context.new_cdp_session(blank).send("Page.getNavigationHistory")["entries"]
        assert [entry["url"] for entry in history] == ["about:blank", f"{server.url}/"]
        assert key not in blank.content()
        blank.reload()
        enter(blank, "Hello")
        expect_count(blank, 1)
        assert "/v1/explain" in server.log
        assert key not in server.log
    assert all(url.startswith(f"{server.url}/") and key not in url for url in urls)


def test_asks_for_a_key_until_it_has_a_good_one(blank, server):
    blank.goto(server.url)
    field = blank.get_by_label("API key")
    expect(field).to_be_focused()
    expect(blank.locator("#key-error")).to_be_hidden()
    for wrong in ("wrong", "ключ"):
        field.fill(wrong)
        field.press("Enter")
        expect(blank.locator("#key-error")).to_contain_text("refused")
    field.fill(f" {KEY} ")
    field.press("Enter")
    expect(blank.locator("#input")).to_be_focused()
    assert blank.url == f"{server.url}/"
    blank.get_by_role("button", name="Forget key").click()
    blank.reload()
    expect(field).to_be_visible()
    blank.goto(f"{server.url}/#key={KEY}")
    expect(blank.locator("#input")).to_be_visible()
    assert blank.url == f"{server.url}/"


def test_a_server_without_keys_just_works(blank):
    with serve("--no-keys", key=None) as server:
        blank.goto(server.url)
        enter(blank, "Hello")
        expect_count(blank, 1)
    assert "Authorization" not in blank.text_content("#curl")


def test_serves_only_its_own_files_under_a_strict_policy(server):
    reply = httpx.get(server.url, trust_env=False)
    assert reply.headers["content-type"] == "text/html; charset=utf-8"
    policy = reply.headers["content-security-policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy
    assert server.client.head("/").status_code == 200
    for path in ("/page/missing.js", "/page/__init__.py", "/page/..%2F__init__.py"):
        assert server.get(path).status_code == 404


def test_works_by_keyboard_alone(page):
    def tab_to(selector, key="Tab"):
        for _ in range(20):
            page.keyboard.press(key)
            if page.locator(f"{selector}:focus-visible").count():
                return
        pytest.fail(f"{selector} cannot be reached")

    tab_to("#examples button:nth-child(3)")
    page.keyboard.press("Enter")
    settled(page)
    tab_to("[name=mode]", "Shift+Tab")
    page.keyboard.press("ArrowRight")
    expect_count(page, len(page.input_value("#input")))
    tab_to("#model", "Shift+Tab")
    page.keyboard.type("text-only")
    settled(page)
    tab_to("#tokens")
    tab_to("#compare")
    page.keyboard.press("Space")
    expect(page.locator("#comparison .chosen")).to_contain_text("text-only")
    tab_to("#copy-curl")
    page.keyboard.press("Enter")
    expect(page.locator("#copy-curl")).to_have_text("Copied")
    assert '"model":"text-only"' in clipboard(page)


def test_fits_a_small_phone(browser, server):
    with new_page(browser, viewport={"width": 320, "height": 640}, has_touch=True) as page:
        visit(page, server)
        enter(page, {"messages": [{"role": "user", "content": "x" * 2000}], "tools": [tool("y" * 200)]})
        page.tap("#compare")
        expect(page.locator("#comparison .chosen")).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 320
        count = page.locator("#count").bounding_box()
        assert count["y"] + count["height"] + page.evaluate("scrollY") < 640


def luminance(colour):
    channels = [int(value) / 255 for value in re.findall(r"\d+", colour)[:3]]
    red, green, blue = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels]
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_follows_the_colour_scheme_with_readable_tokens(page, scheme):
    page.emulate_media(color_scheme=scheme)
    enter(page, "abcde")
    expect_count(page, 5)
    styles = page.locator("body, .token").evaluate_all(
        "nodes => nodes.map(node => getComputedStyle(node)).map(style => [style.color, style.backgroundColor])"
    )
    assert len({background for _, background in styles}) == 6
    for colours in styles:
        ink, background = [luminance(colour) + 0.05 for colour in colours]
        assert (ink / background if scheme == "dark" else background / ink) >= 4.5
