"""Where a request's tokens go."""

import pytest

from support.page import enter, expect_count, settled
from support.toy_models import say

RESULT = "x" * 500
CALL = {"name": "read_file", "arguments": "{}"}
AGENT_STEPS = [
    {
        "messages": [
            say("user", "Go"),
            {"role": "assistant", "tool_calls": [{"id": "a", "type": "function", "function": CALL}]},
            {"role": "tool", "tool_call_id": "a", "content": RESULT},
        ]
    },
    {
        "messages": [
            say("user", "Go"),
            say("assistant", [{"type": "tool_use", "id": "a", "name": "read_file", "input": {}}]),
            say("user", [{"type": "tool_result", "tool_use_id": "a", "content": RESULT}]),
        ]
    },
    {
        "input": [
            say("user", "Go"),
            {"type": "function_call", "call_id": "a", **CALL},
            {"type": "function_call_output", "call_id": "a", "output": RESULT},
        ]
    },
]


def sizes(page, rows):
    return [int(text.replace(",", "")) for text in page.texts(f"{rows} td:nth-child(2)")]


def test_parts_are_listed_by_size_or_in_order_and_add_up(page):
    enter(page, {"messages": [say("system", "Be brief."), say("user", "Hi")]})
    total = len("<system>|Be brief.\n<user>|Hi<reply>")
    expect_count(page, total)
    assert sizes(page, "#parts-card") == [total - 11, 9, 2, total]
    page.click("label:has(#in-order)")
    assert sizes(page, "#parts") == [9, 2, total - 11]
    widths = page.each("#bar span", "node.getBoundingClientRect().width")
    assert [width / sum(widths) for width in widths] == pytest.approx([9 / total, 2 / total, 24 / total], abs=0.01)


def test_parts_are_named_for_what_they_are_in_every_format(page):
    for request in AGENT_STEPS:
        enter(page, request)
        settled(page)
        assert page.seen("#largest").startswith("Largest part: Tool result: read_file")
        assert "Tool results 500" in page.seen("#legend")
        page.click("label:has(#in-order)")
        assert page.texts("#parts b") == ["User", "Tool call: read_file", "Tool result: read_file", "Template"]


def test_the_parts_that_are_not_listed_have_a_row(page):
    enter(page, {"messages": [say("user", "x" * 20)] * 3000})
    total = len("\n".join(["<user>|" + "x" * 20] * 3000) + "<reply>")
    expect_count(page, total)
    page.expect("#parts-total", "2,801 smaller parts 56,020")
    *listed, last = sizes(page, "#parts-card")
    assert sum(listed) == last == total
    assert len(page.each("*", "0")) < 5000
