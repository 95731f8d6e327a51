"""What is counted on the event loop must be quick, whatever a small request makes a format write."""

import pytest

import zenbat
from support.tiny import jinja_counter, user
from zenbat.requests import read_request
from zenbat_app.http.route import Call, NotQuick
from zenbat_app.http.routes.counts import ROUTES


def test_a_prompt_that_outgrows_its_request_leaves_the_event_loop(tmp_path):
    counter = jinja_counter(tmp_path, "{% for _ in range(1000) %}{{ messages[0].content }}{% endfor %}")
    call, short, long = Call(ROUTES[0], zenbat.Registry()), read_request([user("x")]), read_request([user("x" * 100)])
    assert call.count(counter, long) == 100_000
    call.is_quick = lambda _: True
    assert call.count(counter, short) == 1000
    with pytest.raises(NotQuick):
        call.count(counter, long)
