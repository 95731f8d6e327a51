"""The counting rules, as the request readers apply them."""

import json

import pytest
from hypothesis import given, settings

import zenbat
from support import reference as ref
from support.strategies import damaged, twins
from support.tiny import calling, prompt, texts, tool, user
from zenbat.requests import detect_format, read_request

BILLING = "x-anthropic-billing-header: cc_version=2; cch=1;"


def outline(request, format=None):
    return [(message.role, *message.parts) for message in read_request(request, format).messages]


def uncounted(request, format=None):
    return list(map(str, read_request(request, format).uncounted))


def test_roles_and_empty_messages():
    messages = [
        {"role": "developer", "content": "Rules"},
        user(""),
        user(["bare", *texts("part")]),
        {"role": "assistant", "content": None, "tool_calls": []},
        {"role": "assistant", "refusal": "No."},
        {"role": "function", "name": "find", "content": None},
    ]
    assert outline(messages) == [
        ("system", "Rules"),
        ("user", ""),
        ("user", "bare", "part"),
        ("assistant",),
        ("assistant", "No."),
        ("tool",),
    ]
    assert [(m.sent_role, m.origin) for m in read_request(messages).messages if m.sent_role] == [
        ("developer", 0),
        ("function", 5),
    ]


def test_a_replayed_model_dump_is_its_message():
    nulls = dict.fromkeys(["refusal", "annotations", "audio", "function_call", "tool_calls", "reasoning", "name"])
    message = {"role": "assistant", "content": "Hi"}
    assert read_request([nulls | message]) == read_request([message])


def test_the_billing_block_is_left_out_in_both_formats(registry):
    def shown(request):
        return prompt(registry.counter(ref.STARTER), request)

    def with_system(content):
        return [{"role": "system", "content": content}, user("Hi")]

    assert shown({"system": texts(BILLING, "A", "B"), "messages": [user("Hi")]}) == shown(with_system("AB"))
    assert shown(with_system(texts(BILLING, "A"))) == shown(with_system("A"))
    assert shown({"system": f"{BILLING}\nA", "messages": [user("Hi")]}) == shown(with_system("A"))
    assert BILLING in shown([user(texts(BILLING))])


def test_tool_json_is_kept_as_sent():
    schema = '{"z": "é", "a": null, "big": 18446744073709551617, "f": 1e-7}'
    raw = '{"messages": [], "tools": [{"function": {"strict": null, "parameters": ' + schema + ', "name": "f"}}]}'
    assert zenbat.to_json(read_request(raw.encode()).tools) == (
        '[{"type": "function", "function": {"name": "f", "description": null, "parameters": '
        + schema.replace("1e-7", "1e-07")
        + "}}]"
    )


@pytest.mark.parametrize("arguments", ['{"a": "cut', "", None, "null", "[1]", [1], 5, json.dumps('{"a": 1}')])
def test_broken_arguments_are_an_empty_object(arguments):
    assert read_request([calling(arguments)]).messages[0].calls[0].arguments == {}


def test_a_lone_surrogate_does_not_turn_whole_arguments_into_nothing():
    with pytest.raises(zenbat.InvalidRequest, match=r"messages\[0\].*lone surrogate"):
        read_request([calling('{"text": "cut emoji \\ud83d"}')])
    assert read_request([calling('{"text": "cut off \\ud83d and')]).messages[0].calls[0].arguments == {}


SCHEMA = {"type": "object", "description": "Text"}
NAMESPACE = {"type": "namespace", "name": "n", "description": "Text", "tools": []}


@pytest.mark.parametrize(
    ("body", "format", "path"),
    [
        ({"messages": [{"role": "user", "parts": [{"text": "Hi"}]}]}, "chat", "messages[0].parts"),
        ({"messages": [{"role": "user", "parts": [{"text": "Hi"}]}]}, "messages", "messages[0].parts"),
        ({"input": [{"role": "user", "parts": [{"text": "Hi"}]}]}, "responses", "input[0].parts"),
        ({"messages": [user([{"type": "text", "content": "Hi"}])]}, "chat", "messages[0].content[0].content"),
        ({"messages": [user([{"type": "text", "content": "Hi"}])]}, "messages", "messages[0].content[0].content"),
        ({"input": [user([{"type": "input_text", "content": "Hi"}])]}, "responses", "input[0].content[0].content"),
        ({"messages": [{"role": "assistant", "content": "a", "thinking": "Hm"}]}, "chat", "messages[0].thinking"),
        ({"messages": [{"role": "assistant", "content": "a", "thinking": "Hm"}]}, "messages", "messages[0].thinking"),
        ({"messages": [{"role": "assistant", "function_call": {"name": "f"}}]}, "chat", "messages[0].function_call"),
        ({"messages": [], "functions": [{"name": "f"}]}, "chat", "functions"),
        ({"messages": [], "tools": [tool(inputSchema=SCHEMA)]}, "chat", "tools[0].function.inputSchema"),
        ({"messages": [], "tools": [{"name": "f", "parameters": SCHEMA}]}, "messages", "tools[0].parameters"),
        ({"tools": [{"type": "function", "name": "f", "inputSchema": SCHEMA}]}, "responses", "tools[0].inputSchema"),
        ({"messages": [user([{"type": "input_image", "file_id": "f"}])]}, "chat", "messages[0].content[0]"),
        ({"tools": [NAMESPACE]}, "responses", "tools[0].description"),
        (
            {"input": [{"type": "tool_search_output", "tools": [NAMESPACE]}]},
            "responses",
            "input[0].tools[0].description",
        ),
        ({"messages": [], "prompt": "Hi"}, "chat", "prompt"),
        ({"messages": [], "instructions": "Hi"}, "messages", "instructions"),
        ({"input": [], "system": "Hi"}, "responses", "system"),
    ],
)
def test_text_that_the_engine_does_not_read_is_listed(body, format, path):
    assert [line.partition(":")[0] for line in uncounted(body, format)] == [path]


def test_an_mcp_tool_is_counted_with_its_schema():
    mcp, plain = ({"messages": [], "tools": [{"name": "f", key: SCHEMA}]} for key in ("inputSchema", "input_schema"))
    assert read_request(mcp) == read_request(plain)


@pytest.mark.parametrize("format", ["chat", "messages", "responses"])
@pytest.mark.parametrize("fields", [{"chat_template": "x"}, {"chat_template_kwargs": {"chat_template": "x"}}])
def test_a_request_cannot_supply_a_template(format, fields):
    with pytest.raises(zenbat.InvalidRequest, match="chat_template: a request cannot supply"):
        read_request({"input" if format == "responses" else "messages": [user("Hi")], **fields}, format)


def test_arguments_may_be_a_string_or_an_object():
    calls = [read_request([calling(sent)]).messages[0].calls[0] for sent in ('{"a": [1, 2.5]}', {"a": [1, 2.5]})]
    assert [call.arguments for call in calls] == [{"a": [1, 2.5]}] * 2


def test_what_cannot_be_counted_is_listed_by_path():
    pdf = {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": "JVBE"}}
    result = {"type": "tool_result", "tool_use_id": "c", "content": [pdf]}
    searched = {"type": "web_search_tool_result", "content": {"error_code": "unavailable"}}
    body = {
        "messages": [
            user([pdf, {"type": "image", "source": {"type": "file", "file_id": "f"}}, result]),
            {"role": "assistant", "content": [{"type": "redacted_thinking", "data": "x"}, searched]},
        ],
        "tools": [{"type": "web_search_20250305", "name": "web_search"}, {"type": "mcp_toolset"}],
    }
    assert uncounted(body) == [
        "messages[0].content[0]: document",
        "messages[0].content[1]: image",
        "messages[0].content[2].content[0]: document",
        "messages[1].content[0]: redacted_thinking",
        "messages[1].content[1]: web_search_tool_result",
        "tools[0]: web_search_20250305",
        "tools[1]: mcp_toolset",
    ]
    assert (outline(body), read_request(body).tools) == ([("tool", ""), ("assistant",)], [])


@pytest.mark.parametrize(
    ("body", "format"),
    [
        ({"messages": [user("Hi")]}, "chat"),
        ({"messages": [], "system": "S"}, "messages"),
        ({"messages": [], "tools": [{"name": "f", "input_schema": {}}]}, "messages"),
        ({"messages": [user([{"type": "tool_result"}])]}, "messages"),
        ({"messages": [], "format": "messages"}, "messages"),
        ({"input": "Hi"}, "responses"),
    ],
)
def test_the_format_is_read_off_the_fields(body, format):
    assert detect_format(body) == format


def test_marks_of_both_formats_are_an_error_that_names_them():
    with pytest.raises(zenbat.InvalidRequest, match=r"`system`.*tools\[0\]\.function"):
        read_request({"system": "S", "messages": [], "tools": [tool()]})
    with pytest.raises(zenbat.InvalidRequest, match="count_tokens"):
        read_request({"system": "S", "messages": []}, "chat")


@pytest.mark.parametrize(
    ("raw", "error", "message"),
    [
        (b"{}", zenbat.InvalidField, "^messages: Field required"),
        (b'{"messages": [{"role": "user", "content": 1}]}', zenbat.InvalidField, r"^messages\[0\]\.content: "),
        (b'[{"role": "user", "content": [{"type": "text", "text": 1}]}]', zenbat.InvalidField, r"content\[0\]\.text: "),
        (b'{"messages": [], "tools": [{"function": {}}]}', zenbat.InvalidField, r"^tools\[0\]\.function\.name: "),
        (b'{"messages": [', zenbat.InvalidJson, "line 1 column"),
        (b'{"messages": "\\ud800"}', zenbat.InvalidJson, "lone surrogate escape at line 1 column"),
        (b'{"messages": "\\udc00"}', zenbat.InvalidJson, "lone surrogate escape at line 1 column"),
        (b'{"messages": "\xff"}', zenbat.InvalidJson, "line 1 column"),
        (b"[" * 300, zenbat.LimitExceeded, "200 levels"),
    ],
)
def test_errors_name_the_place_and_the_cause(raw, error, message):
    with pytest.raises(error, match=message):
        read_request(raw)


def test_limits():
    many = "[" + "0," * 2_000_001 + "0]"
    for request, message in [
        ([user("x")] * 100_001, "100,000"),
        ({"messages": [], "tools": [tool()] * 10_001}, "10,000"),
        (many.encode(), "JSON values"),
        ([calling(many)], "JSON values"),
        ([calling('{"a":' * 300)], "200 levels"),
    ]:
        with pytest.raises(zenbat.LimitExceeded, match=message):
            read_request(request)


def test_commas_in_text_are_not_values():
    text = '1,"2",\\' * 1_100_000
    assert outline(json.dumps([user(text)]).encode()) == [("user", text)]


def test_a_saved_file_may_have_a_bom_and_crlf():
    raw = json.dumps({"messages": [user("Hi")]}, indent=2).replace("\n", "\r\n").encode("utf-8-sig")
    assert outline(raw) == [("user", "Hi")]


@pytest.mark.parametrize(
    "item", [{"id": "msg_1"}, {"id": "msg_1", "type": None}, {"id": "m", "type": "item_reference"}]
)
def test_an_item_reference_needs_stored_state(item):
    with pytest.raises(zenbat.InvalidRequest, match=r"input\[0\].*stored state"):
        read_request({"input": [item]})


def test_an_empty_type_is_an_unknown_one():
    assert uncounted({"input": [{"type": ""}]}) == ["input[0]: "]


@ref.needs_data
def test_a_responses_request_is_its_chat_twin(registry):
    responses = {
        "instructions": "Rules",
        "input": [
            user([{"type": "input_text", "text": "Go"}]),
            {"type": "reasoning", "summary": [], "content": [{"type": "reasoning_text", "text": "Hm"}]},
            {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Looking"}]},
            {"type": "function_call", "call_id": "c1", "name": "find", "arguments": '{"a": 1}'},
            {"type": "function_call_output", "call_id": "c1", "output": "Found"},
        ],
        "tools": [{"type": "function", "name": "find", "parameters": {}}],
        "reasoning": {"effort": "low"},
    }
    reply = calling({"a": 1}) | {"content": "Looking", "reasoning": "Hm"}
    result = {"role": "tool", "tool_call_id": "c1", "content": "Found"}
    chat = {
        "messages": [{"role": "system", "content": "Rules"}, user("Go"), reply, result],
        "tools": [tool(parameters={})],
        "reasoning_effort": "low",
    }
    assert prompt(registry.counter(ref.DEEPSEEK), responses) == prompt(registry.counter(ref.DEEPSEEK), chat)


@given(damaged(twins().map(lambda pair: {"input": pair[0]["messages"], "tools": pair[1]["tools"]})))
@settings(max_examples=100)
def test_a_damaged_responses_request_is_read_or_refused(body):
    try:
        conversation = read_request(body, "responses")
    except zenbat.InvalidRequest as error:
        assert str(error).startswith(("input", "tools"))
    else:
        assert all(isinstance(part, str) for message in conversation.messages for part in message.parts)
