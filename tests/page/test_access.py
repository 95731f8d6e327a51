"""Keys, the page's own files, and other ways to use it."""

import re

import httpx
from selenium.webdriver import Keys

from support.browser import eventually
from support.page import enter, expect_count, settled
from support.reference import STARTER
from support.server import KEY, serve
from support.toy_models import tool


def test_the_printed_link_opens_ready_and_a_restart_costs_no_text(blank):
    page = blank

    def printed_link(server):
        return re.search(r"(http\S+#key=(\S+))", server.output).groups()

    with serve("--access-log", key=None) as server:
        link, key = printed_link(server)
        page.driver.get(link)
        eventually(page.focused, "input")
        assert page.value("#model") == STARTER
        page.type("Hello")
        expect_count(page, 1)
        assert page.driver.current_url == f"{server.url}/"
        assert page.run("return navigation.entries().map(({ url }) => url)") == [f"{server.url}/"]
        assert key not in page.driver.page_source
        page.driver.refresh()
        eventually(page.focused, "input")
        enter(page, "Hello")
        expect_count(page, 1)
        assert "/v1/explain" in server.log
        assert key not in server.log
        assert all(url.startswith(f"{server.url}/") and key not in url for url in page.addresses())

    page.type(",")
    page.expect("#error", "cannot be reached")
    page.expect("#advice", "Check that the server is running")
    with serve("--port", server.port, key=None) as server:
        page.type(" wor")
        page.expect("#key-form", "refused that key. If it was restarted, it may have a new one")
        page.expect("#key-help", "the link that zenbat serve printed")
        page.type("ld!")
        page.expect("main[data-state=locked] #key-form", "refused")
        assert (page.value("#input"), page.value("#key")) == ("Hello, world!", "")
        assert not page.shows("#count, #tokens, #curl")
        page.tab_to("#key")
        page.type(printed_link(server)[0])
        page.type(Keys.ENTER)
        expect_count(page, 4)
        assert page.focused() == "input"


def test_asks_for_a_key_until_it_has_a_good_one(blank, server):
    blank.driver.get(server.url)
    eventually(blank.focused, "key")
    assert not blank.shows("#key-error")
    for wrong in ("wrong", "ключ"):
        blank.type(wrong, Keys.ENTER)
        blank.expect("#key-error", "refused")
    blank.type(f" {KEY} ", Keys.ENTER)
    eventually(blank.focused, "input")
    assert blank.driver.current_url == f"{server.url}/"
    blank.click("#forget-key")
    eventually(blank.focused, "key")
    blank.driver.refresh()
    blank.expect("#key")
    blank.driver.get(f"{server.url}/#key={KEY}")
    blank.expect("#input")
    assert blank.driver.current_url == f"{server.url}/"


def test_a_server_without_keys_just_works(blank, open_server):
    blank.driver.get(open_server.url)
    eventually(blank.focused, "input")
    enter(blank, "Hello")
    expect_count(blank, 1)
    assert "Authorization" not in blank.text("#curl")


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
    page.tab_to("#examples button:nth-child(3)")
    page.type(Keys.ENTER)
    settled(page)
    page.tab_to("[name=mode]", Keys.SHIFT)
    page.type(Keys.RIGHT)
    expect_count(page, len(page.value("#input")))
    page.tab_to("#model", Keys.SHIFT)
    page.type("t")
    page.expect("#curl", "text-only")
    page.tab_to("#tokens")
    page.tab_to("#compare")
    page.type(Keys.SPACE)
    page.expect("#comparison .chosen", "text-only")
    page.tab_to("#copy-curl")
    page.type(Keys.ENTER)
    assert '"model":"text-only"' in page.copied()


def test_fits_a_small_phone(page):
    page.resize(320, 640)
    enter(page, {"messages": [{"role": "user", "content": "x" * 2000}], "tools": [tool("y" * 200)]})
    page.click("#compare")
    page.expect("#comparison .chosen")
    assert page.each("html", "node.scrollWidth <= node.clientWidth") == [True]
    assert page.each("#count", "node.getBoundingClientRect().bottom + scrollY")[0] < 640


def luminance(colour):
    channels = [int(value) / 255 for value in re.findall(r"\d+", colour)[:3]]
    red, green, blue = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels]
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


def test_follows_the_colour_scheme_with_readable_tokens(page):
    enter(page, "abcde")
    expect_count(page, 5)
    styles = page.each("body, .token", "[getComputedStyle(node).color, getComputedStyle(node).backgroundColor]")
    assert len({background for _, background in styles}) == 6
    is_dark = page.name == "firefox"
    for colours in styles:
        ink, background = [luminance(colour) + 0.05 for colour in colours]
        assert (ink / background if is_dark else background / ink) >= 4.5
