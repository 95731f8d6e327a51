"""The keys and usage page, in Chromium."""

import pytest

from support.browser import chromium, needs_chromium, new_page
from support.reference import STARTER
from support.upstream import CHAT, MESSAGES

pytestmark = needs_chromium


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


def sign_in(page, key):
    page.get_by_label("API key").fill(key)
    page.keyboard.press("Enter")


def cells(page, table, row):
    return page.locator(f"#{table} tbody tr").nth(row).locator("td").all_inner_texts()


def test_it_shows_the_balance_the_keys_and_every_request(browser, meter, account):
    label = "<img src=x onerror=alert(1)>"
    meter.new_key(account.name, label=label)
    account.top_up(2_000_000)
    for _ in range(50):
        account.post(CHAT)
    account.call(MESSAGES, "by-the-call")
    with new_page(browser) as page:
        addresses = []
        page.on("request", lambda request: addresses.append(request.url))
        page.goto(f"{meter.url}/usage")
        sign_in(page, f" {account.key} ")
        page.locator("main").wait_for()
        figures = [page.inner_text(f"#{name}") for name in ("spendable", "allowance", "credit", "spend")]
        assert figures == ["2,073,200", "73,200", "2,000,000", "$0.134"]
        assert label in page.inner_text("#keys")
        start = ["2030-05-10 12:00:00", CHAT, STARTER, "completed"]
        assert cells(page, "requests", 1) == [*start, "1,000", "400", "500", "536", "$0.00268"]
        assert cells(page, "requests", 0)[-2:] == ["0 (1 call)", "$0.012"]

        page.get_by_role("button", name="Show older requests").click()
        page.locator("#older").wait_for(state="hidden")
        assert page.locator("#requests tbody tr").count() == 51
        assert all(address.startswith(meter.url) and account.key not in address for address in addresses)
        assert account.key not in page.content()


def test_signing_in_and_out_on_a_phone(browser, meter, account):
    account.call(CHAT)
    other = meter.account()
    with new_page(browser, viewport={"width": 360, "height": 700}) as page:
        page.goto(f"{meter.url}/usage/")
        sign_in(page, "wrong ключ")
        page.get_by_role("alert").get_by_text("Invalid API key").wait_for()
        sign_in(page, account.key)
        page.get_by_text(account.name).wait_for()
        page.reload()
        page.get_by_text(STARTER).wait_for()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360

        page.get_by_role("button", name="Sign out").click()
        assert page.evaluate("sessionStorage.length") == 0
        sign_in(page, other.key)
        page.get_by_text("No requests yet").wait_for()
        assert account.name not in page.content()
