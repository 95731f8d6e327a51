"""The keys and usage page, in Chromium and Firefox. The meter's clock says noon on 10 May 2030."""

import pytest
from selenium.webdriver import Keys

from support.browser import BROWSERS, eventually, launch, visit
from support.reference import STARTER
from support.upstream import CHAT, MESSAGES

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module", params=BROWSERS)
def browser(request):
    with launch(request.param) as tab:
        yield tab


@pytest.fixture
def page(browser, meter):
    with visit(browser):
        browser.driver.get(f"{meter.url}/usage")
        yield browser


def sign_in(page, key):
    eventually(page.focused, "key")
    page.type(key, Keys.ENTER)


def loaded(page):
    page.expect("main:not([aria-busy])")


def refresh(page):
    page.click("#refresh")
    loaded(page)


def cells(page, table, row):
    return [" ".join(text.split()) for text in page.each(f"#{table} tbody tr:nth-child({row}) td", "node.innerText")]


def spend(account, tokens, model=STARTER):
    """At the mock's price, five input tokens take one from the balance, and five output tokens take four."""
    account.call(CHAT, model, budget=5, usage=[5 * (tokens - 4), 0, 5])


def key_id(account):
    return account.get("/v1/account")["key_id"]


def status_with(meter, key):
    return meter.server.get("/v1/balance", headers={"authorization": f"Bearer {key}"}).status_code


def test_it_shows_the_balance_top_ups_and_what_each_request_paid(page, meter, account):
    other = meter.new_key(account.name, label=MARKUP)
    account.top_up(2_000_000)
    other.post(CHAT)
    account.call(MESSAGES, "by-the-call")
    sign_in(page, f" {account.key} ")
    loaded(page)
    assert page.texts("dt + dd") == ["2,099,464", "99,464", "2,000,000", "$0.00268"]
    page.expect("#standing", "You can send requests.")
    page.expect("#standing", "Models metered in calls take no tokens: 4 of 5")
    assert cells(page, "top-ups", 1) == ["2030-05-10 12:00:00", "+2,000,000", "$10.00"]
    call, charged = account.requests()
    assert cells(page, "requests", 2) == [
        f"2030-05-10 12:00:00 {charged['id']}",
        f"{STARTER} {CHAT}",
        f"{MARKUP} {key_id(other)}",
        "Completed Usage that the model reported",
        *["1,000", "400", "500", "536", "$0.00268"],
    ]
    assert cells(page, "requests", 1)[0].endswith(call["id"])
    assert cells(page, "requests", 1)[3:] == [
        "Completed Took a call instead of $0.012",
        "1,000",
        "400",
        "500",
        "0",
        "1 call",
    ]
    assert MARKUP in page.seen("#keys")
    assert page.texts("main img") == []
    assert all(url.startswith(("/", meter.url)) and account.key not in url for url in page.addresses())
    assert account.key not in page.driver.page_source


def test_a_row_says_what_its_charge_was_based_on(page, account):
    account.post(CHAT, mock={"status": 500})
    account.call(CHAT, "uncountable", usage=None)
    account.call(CHAT, usage=None)
    sign_in(page, account.key)
    loaded(page)
    assert [cells(page, "requests", row)[3] for row in (1, 2, 3)] == [
        "Completed Our count, where usage was missing",
        "Completed Up to the output budget, as no usage came",
        "Failed Not charged",
    ]


def test_it_says_what_the_account_can_do_and_when_the_allowance_renews(page, meter, account):
    spend(account, 99_000)
    sign_in(page, account.key)
    page.expect("#standing", "output budget (max_tokens) is at most 1,000.")
    assert account.post(CHAT, max_tokens=1_001).status_code == 429
    account.post(CHAT, max_tokens=1_000, mock={"usage": [4_980, 0, 5]}).raise_for_status()
    refresh(page)
    page.expect("#standing", "The balance is empty")
    page.expect("#standing", "The allowance of 100,000 tokens renews at 00:00 UTC, in 12 h.")
    assert page.each("#standing a", "node.href") == ["https://example.com/plan"]
    meter.admin.patch(f"/accounts/{account.name}", json={"suspended": True}).raise_for_status()
    refresh(page)
    page.expect("#standing", "suspended")


@pytest.mark.parametrize(
    ("debt", "advice", "first_day", "spendable"),
    [
        (30_000, "It repays the debt first, which leaves 70,000 tokens.", 11, 70_000),
        (250_000, "you can spend again from 2030-05-13 00:00 UTC.", 13, 50_000),
    ],
)
def test_its_advice_on_a_debt_comes_true(page, meter, account, debt, advice, first_day, spendable):
    spend(account, 100_000 + debt)
    sign_in(page, account.key)
    page.expect("#standing", f"This account owes {debt:,} tokens")
    page.expect("#standing", advice)
    page.expect("#standing", f"add more than {debt:,} tokens of credit")
    page.expect("#standing", "5 of 5 calls left. They renew at 16:00 UTC, in 4 h. Counting tokens is free")
    account.call(CHAT, "by-the-call")
    account.post("/v1/tokenize").raise_for_status()
    for time, expected in ((f"{first_day - 1}T23:59", 0), (f"{first_day}T00:00", spendable)):
        meter.set_time(f"2030-05-{time}")
        refresh(page)
        assert page.seen("#spendable") == f"{expected:,}"


def test_the_chart_shows_spend_by_day_and_model(page, meter, account):
    spend(account, 10_000)
    meter.set_time("2030-05-11T12:00")
    spend(account, 20_000)
    spend(account, 20_000, "uncountable")
    account.call(CHAT, "by-the-call")
    sign_in(page, account.key)
    loaded(page)
    assert page.each("#days button", "node.ariaLabel")[-3:] == ["May 9: $0.00", "May 10: $0.05", "May 11: $0.20"]
    assert page.texts("#scale span") == ["$0.20", "$0.10", "$0.00"]
    heights = page.each("#days span", "node.offsetHeight / node.parentNode.offsetHeight")
    assert heights == pytest.approx([0.25, 0.5, 0.5], abs=0.01)
    assert page.seen("#models tbody") == f"{STARTER} 2 $0.15 uncountable 1 $0.10 by-the-call 1 $0.00 Total 4 $0.25"
    page.tab_to("#days button")
    page.type(Keys.LEFT)
    assert (page.seen("#period"), page.seen("#models tbody")) == ("May 10, UTC", f"{STARTER} 1 $0.05 Total 1 $0.05")

    page.click("#download")
    saved = page.downloads / "usage.csv"
    eventually(lambda: saved.exists() and f'"2030-05-10","{STARTER}",1,' in saved.read_text())


def test_keys_are_made_replaced_and_revoked(page, meter, account):
    def revealed():
        page.click("#copy-key")
        key = page.copied()
        assert page.text("#secret") == key
        page.click("#reveal .close")
        eventually(lambda: key in page.driver.page_source, False)
        loaded(page)
        return key

    own = key_id(account)
    sign_in(page, account.key)
    page.click("#new-key")
    page.type("ci", Keys.TAB, "5000")
    page.each("#expires", "node.value = '2030-06-01'")
    page.click("#only-models")
    page.type("no-such-model", Keys.ENTER)
    page.expect("#create .error", "no-such-model")
    page.type(Keys.BACKSPACE * 13, STARTER, Keys.ENTER)
    made = revealed()
    page.expect("#keys", f"5,000 of 5,000 tokens left Until 2030-06-01 00:00 UTC Only {STARTER}")

    page.click("[aria-label^='Revoke “ci”']")
    page.type(Keys.ENTER)
    page.expect_gone("#confirm")
    assert status_with(meter, made) == 200
    page.click("[aria-label^='Revoke “ci”']")
    page.click("#confirmed")
    page.expect("#keys", "Revoked")
    assert status_with(meter, made) == 401

    page.click(f"#replace-{own}")
    page.click("#confirmed")
    successor = revealed()
    assert [status_with(meter, key) for key in (account.key, successor)] == [401, 200]
    page.driver.refresh()
    page.click("[id^=revoke-]")
    page.expect("#confirm", "the account's last key")
    page.click("#confirmed")
    page.expect("#key-form", "That key is revoked")
    assert status_with(meter, successor) == 401


def test_a_limited_key_is_told_of_its_limits(page, meter, account):
    limited = meter.new_key(account.name, spending_cap=100, expires="2030-05-11")
    spend(limited, 100)
    sign_in(page, limited.key)
    page.expect("#standing", "This key has reached its spending cap.")
    page.expect("#standing", "5 of 5 calls left")
    limited.call(CHAT, "by-the-call")
    assert page.seen(f"#key-{key_id(account)} .actions") == "Needs a key with fewer limits"
    meter.set_time("2030-05-11T00:00")
    page.click("#refresh")
    page.expect("#key-error", "revoked or expired")
    sign_in(page, account.key)
    page.expect("#keys", "Expired 2030-05-11 00:00 UTC")


def test_loading_and_errors_are_in_view_and_refresh_keeps_the_place(page, account):
    def top(selector):
        return page.each(selector, "node.getBoundingClientRect().top")[0]

    for _ in range(55):
        account.post(CHAT)
    page.hold("/v1/account")
    sign_in(page, account.key)
    page.expect("#loading", "Loading")
    page.hold(None)
    page.release(0)
    page.click("#older-requests")
    page.expect_gone("#older-requests")
    row = f"#requests-{account.requests()[52]['id']}"
    page.each(row, "node.scrollIntoView()")
    place = top(row)

    for _ in range(3):
        account.post(CHAT)
    page.hold("/v1/account")
    page.click("#refresh")
    page.expect("#loading", "Loading")
    assert 0 < top("#loading") < 200
    page.release(1, "cut")
    page.expect("#problem", "The server cannot be reached. What you see may be out of date.")
    assert 0 < top("#problem") < 200
    page.hold(None)
    page.click("#retry")
    eventually(lambda: len(page.texts("#requests tbody tr")), 58)
    assert top(row) == pytest.approx(place, abs=1)
    assert not page.shows("#problem, #loading")


def test_signing_in_and_out_on_a_phone(page, meter, account):
    meter.new_key(account.name, label="x" * 80).call(CHAT)
    other = meter.account()
    page.resize(320, 700)
    page.driver.get(f"{meter.url}/usage/")
    sign_in(page, "wrong ключ")
    page.expect("#key-error", "refused that key")
    sign_in(page, account.key)
    page.expect("#who", account.name)
    page.driver.refresh()
    page.expect("#requests", STARTER)
    assert page.each("html", "node.scrollWidth <= node.clientWidth") == [True]
    assert max(page.each("tbody td", "node.getBoundingClientRect().right")) < 320

    page.click("#sign-out")
    assert page.run("return sessionStorage.length") == 0
    sign_in(page, other.key)
    page.expect("#no-requests")
    assert account.name not in page.driver.page_source
