"""Finds the requests in a dataset's row: lines of batch files, and the shapes that trainers read."""

import json
import warnings
from typing import Annotated, Any, NamedTuple
lazy import ast

from msgspec import Meta, Struct

from zenbat.conversation import Format, JsonObject
from zenbat.errors import InvalidField, InvalidRequest
from zenbat.limits import MAX_MESSAGES
from zenbat.requests.marks import chat_mark, objects
from zenbat.requests.schema import check

# The fields that make a row a conversation, in the order in which they are tried.
CONVERSATION_SHAPES = frozendict(
    {
        "messages": ("messages",),
        "chosen and rejected": ("chosen", "rejected"),
        "ShareGPT": ("conversations",),
        "Alpaca": ("instruction", "output"),
        "prompt and completion": ("prompt", "completion"),
    }
)
# The fields of a row that belong to its request. The others are the dataset's own, such as a source or a score.
_BESIDE_MESSAGES = frozenset(
    {"system", "tools", "functions", "documents", "tool_choice", "response_format", "output_config", "thinking"}
    | {"reasoning_effort", "chat_template_kwargs", "add_generation_prompt", "continue_final_message"}
    | {"add_special_tokens", "truncate_prompt_tokens"}
)
# What the `url` of a row in an OpenAI batch file says about its body: its format, or the field with its texts.
_REQUEST_URLS: dict[str, Format] = {"/chat/completions": "chat", "/responses": "responses", "/messages": "messages"}
_TEXT_URLS = {"/embeddings": "input", "/completions": "prompt"}
_SHAREGPT_ROLES = frozendict(
    **dict.fromkeys(("human", "user"), "user"),
    **dict.fromkeys(("gpt", "assistant", "chatgpt", "bard", "bing", "model", "function_call"), "assistant"),
    **dict.fromkeys(("observation", "tool", "function_response"), "tool"),
    system="system",
)


class Chat(NamedTuple):
    body: JsonObject
    format: Format | None = None


class Contents(NamedTuple):
    shape: str
    samples: list[str | Chat]
    # Whether the samples are a chosen and a rejected sequence, each of which must fit alone.
    is_pair: bool = False


class _TrainersRow(Struct):
    messages: Annotated[list[JsonObject], Meta(min_length=1, max_length=MAX_MESSAGES)]
    tools: list[JsonObject] | None = None
    chat_template_kwargs: JsonObject | None = None


def custom_id(row: Any) -> str | None:
    return row["custom_id"] if isinstance(row, dict) and isinstance(row.get("custom_id"), str) else None


def is_turns(value: Any) -> bool:
    first = value[0] if isinstance(value, list) and value else None
    return isinstance(first, dict) and ({"role", "content"} <= first.keys() or {"from", "value"} <= first.keys())


def shape_of(row: JsonObject) -> str | None:
    if isinstance(row.get("body"), dict) and ("url" in row or "custom_id" in row):
        return "OpenAI batch"
    if isinstance(row.get("params"), dict) and "custom_id" in row:
        return "Anthropic batch"
    for shape, names in CONVERSATION_SHAPES.items():
        if None not in map(row.get, names):
            return shape
    # Many datasets have a column named `input`, so that alone does not make a request.
    is_request = "model" in row or "instructions" in row or isinstance(row.get("input"), list)
    return "Responses" if is_request and row.get("input") is not None and "output" not in row else None


def read_shape(row: JsonObject, format: Format | None, *, chats_only: bool) -> Contents | None:
    match shape := shape_of(row):
        case None:
            is_request = chats_only and "output" not in row and ("input" in row or "instructions" in row)
            return Contents("Responses", [Chat(row, format)]) if is_request else None
        case "messages":
            return Contents(shape, [_chat(row, _parsed(row["messages"], "messages"), format)])
        case "OpenAI batch":
            return Contents(shape, _read_batch_body(row["body"], row.get("url"), format))
        case "Anthropic batch":
            return Contents(shape, [Chat(row["params"], format or "messages")])
        case "Responses":
            return Contents(shape, [Chat(row, format)])
        case "ShareGPT":
            return Contents(shape, [_converted(row, _prompt(row))])
    return _read_answers(row, shape, chats_only=chats_only)


def read_list(turns: list[Any], name: str, beside: JsonObject, format: Format | None) -> Chat:
    """The turns in the field `name`, with the system prompt and tools that stand beside them."""
    # Alone, a column named `input` often holds Chat Completions messages.
    is_input = name == "input" and beside.get("messages") is None and not chat_mark(beside | {"messages": turns})
    if is_input and (beside.get("instructions") or beside.get("tools")):
        return Chat(beside, format)
    return _chat(beside, turns, format)


def template_variables(chat: Chat) -> tuple[JsonObject, list[str]]:
    """What a trainer passes to the template, as transformers hands it on, and the parts that are not text."""
    body = chat.body
    if chat.format not in (None, "chat") or "messages" not in body:
        raise InvalidRequest("a trainer's messages are those of Chat Completions, and this row is in another format")
    check(_TrainersRow, body)
    others = [
        f"messages[{index}].content[{position}]: {str(part.get('type'))[:100]}"
        for index, message in enumerate(body["messages"])
        for position, part in objects(message.get("content"))
        if "text" not in part
    ]
    given = {"tools": body.get("tools"), "documents": body.get("documents")}
    messages = list(map(_for_template, _with_system(body, body["messages"])))
    return given | (body.get("chat_template_kwargs") or {}) | {"messages": messages}, others


def _for_template(sent: JsonObject) -> JsonObject:
    message = {key: value for key, value in sent.items() if value is not None}
    if name := next(filter(message.__contains__, ("reasoning_content", "thinking", "reasoning")), None):
        return {"thinking": message[name], **message, "reasoning_content": message[name]}
    return message


def _read_batch_body(body: JsonObject, url: Any, format: Format | None) -> list[str | Chat]:
    if url is None:
        return [Chat(body, format)]
    path = str(url).rstrip("/")
    if implied := next((format for ending, format in _REQUEST_URLS.items() if path.endswith(ending)), None):
        return [Chat(body, format or implied)]
    field = next((field for ending, field in _TEXT_URLS.items() if path.endswith(ending)), None)
    if field is None:
        raise InvalidField(f"url: {path[:100]} is not one of {', '.join([*_REQUEST_URLS, *_TEXT_URLS])}")
    texts: list[Any] = body[field] if isinstance(body.get(field), list) else [body.get(field)]
    if not all(isinstance(text, str) for text in texts):
        raise InvalidField(f"body.{field}: should be a string or a list of strings")
    return texts


def _read_answers(row: JsonObject, shape: str, *, chats_only: bool) -> Contents:
    is_pair = shape == "chosen and rejected"
    names = CONVERSATION_SHAPES[shape][0 if is_pair else 1 :]
    is_trl = not any(map(row.get, ("instruction", "conversations", "question", "system"))) and shape != "Alpaca"
    prompt = row.get("prompt") or ""
    if is_trl and all(isinstance(text, str) for text in [prompt, *map(row.get, names)]) and not chats_only:
        # TRL gives strings no chat template.
        return Contents(f"{shape}, as plain text", [prompt + row[name] for name in names], is_pair)
    samples: list[str | Chat] = []
    for name in names:
        before, answer = _prompt(row), _turns(row[name], name, "assistant")
        # Many preference sets hold the whole conversation on each side, and the prompt again as a string.
        is_whole = not isinstance(prompt, list) and any(turn.get("role") == "user" for turn in answer[:2])
        if not before and not is_whole:
            raise InvalidField(f"{name}: no `prompt` comes before this answer (found {', '.join(map(str, row))[:500]})")
        samples.append(_converted(row, answer if is_whole else before + answer))
    return Contents(shape, samples, is_pair)


def _prompt(row: JsonObject) -> list[JsonObject]:
    if row.get("conversations") is not None:
        return _turns(_parsed(row["conversations"], "conversations"), "conversations", "user")
    if row.get("instruction") is None:
        name = "question" if row.get("prompt") is None else "prompt"
        return _turns(row[name], name, "user") if row.get(name) is not None else []
    history = _parsed(row.get("history") or [], "history")
    if not isinstance(history, list) or not all(isinstance(pair, list) and len(pair) == 2 for pair in history):
        raise InvalidField("history: should be a list of [question, answer] pairs")
    texts = [row["instruction"], row.get("input") or ""]
    if not all(isinstance(text, str) for text in texts):
        raise InvalidField("instruction, input: should be strings")
    earlier = [_say(role, text) for pair in history for role, text in zip(("user", "assistant"), pair, strict=True)]
    return [*earlier, _say("user", "\n".join(filter(None, texts)))]


def _turns(value: Any, place: str, role: str) -> list[JsonObject]:
    if isinstance(value, str):
        return [_say(role, value)]
    turns = [value] if isinstance(value, dict) else value
    if not isinstance(turns, list) or not all(isinstance(turn, dict) for turn in turns):
        raise InvalidField(f"{place}: should be a string or a list of messages")
    return [turn if "role" in turn else _from_sharegpt(turn, f"{place}[{index}]") for index, turn in enumerate(turns)]


def _from_sharegpt(turn: JsonObject, place: str) -> JsonObject:
    speaker = str(turn.get("from")).lower()
    if speaker not in _SHAREGPT_ROLES or not isinstance(turn.get("value"), str):
        raise InvalidField(f"{place}: needs a `value`, and a `from` that is one of {', '.join(_SHAREGPT_ROLES)}")
    if speaker != "function_call":
        return _say(_SHAREGPT_ROLES[speaker], turn["value"])
    calls = _parsed(turn["value"], f"{place}.value")
    functions = calls if isinstance(calls, list) else [calls]
    return _say("assistant", "") | {"tool_calls": [{"type": "function", "function": call} for call in functions]}


def _say(role: str, content: Any) -> JsonObject:
    return {"role": role, "content": content}


def _chat(row: JsonObject, messages: Any, format: Format | None) -> Chat:
    """The row as a request, with the system prompt, tools and options that it holds."""
    if is_turns(messages) and "role" not in messages[0]:
        return _converted(row, _turns(messages, "messages", "user"))
    body = {"messages": messages} | {name: row[name] for name in _BESIDE_MESSAGES.intersection(row)}
    if isinstance(row.get("tools"), str):
        body["tools"] = _parsed(row["tools"] or "null", "tools")
    if row.get("system") == "":
        del body["system"]
    return Chat(body, format or (row["format"] if row.get("format") in ("chat", "messages") else None))


def _converted(row: JsonObject, messages: list[JsonObject]) -> Chat:
    """A row in a trainer's own shape, as a Chat Completions request."""
    messages = _with_system(row, messages)
    tools = _parsed(row.get("tools") or None, "tools")
    if isinstance(tools, list):
        tools = [{"type": "function", "function": tool} if _is_bare_function(tool) else tool for tool in tools]
    return Chat({"messages": messages, "tools": tools, "chat_template_kwargs": row.get("chat_template_kwargs")}, "chat")


def _with_system(row: JsonObject, messages: list[JsonObject]) -> list[JsonObject]:
    has_own = bool(messages) and messages[0].get("role") == "system"
    return [_say("system", row["system"]), *messages] if row.get("system") and not has_own else messages


def _is_bare_function(tool: Any) -> bool:
    return isinstance(tool, dict) and "name" in tool and "type" not in tool


def _parsed(value: Any, place: str) -> Any:
    """A value that a column may hold as a string: as JSON, or as Python writes it, which pandas puts in a CSV."""
    if not isinstance(value, str):
        return value
    try:
        return json.loads(value)
    except (ValueError, RecursionError) as error:
        # Python warns of an escape such as \d. `catch_warnings` is not safe among threads.
        warnings.filterwarnings("ignore", category=SyntaxWarning, module=__name__)
        try:
            return ast.literal_eval(ast.parse(value.lstrip(" \t"), mode="eval", module=__name__))
        except ValueError, SyntaxError, TypeError, RecursionError, MemoryError:
            raise InvalidField(f"{place}: the string is not valid JSON: {error}") from None


def turns_in(text: str) -> Any:
    """The messages that `text` spells, if it does, or else the text."""
    try:
        value = _parsed(text, "") if text.startswith(("[", "{")) else None
    except InvalidField:
        return text
    return value if is_turns(value) or is_turns([value]) else text
