"""The templates that llama-server knows by what their source holds, and treats in ways of their own."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from zenbat.conversation import JsonObject


class Variant(NamedTuple):
    holds: tuple[str, ...]
    lacks: tuple[str, ...]
    # To continue a reply: what opens it, and what ends its reasoning. None where that is not written.
    opening: str
    reasoning_end: str | None
    reshape: Callable[[list[JsonObject]], list[JsonObject]] | None = None
    # A prompt that ends with the first is given the second, to open the reply.
    reopens: tuple[str, str] | None = None


def find_variant(source: str) -> Variant | None:
    return next(
        (
            each
            for each in _VARIANTS
            if all(s in source for s in each.holds) and not any(s in source for s in each.lacks)
        ),
        None,
    )


def _reasoning_as_part(messages: list[JsonObject]) -> list[JsonObject]:
    for message in messages:
        if message["role"] in ("system", "assistant"):
            content, reasoning = message["content"], message.pop("reasoning_content", None)
            parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
            message["content"] = [{"type": "thinking", "thinking": reasoning}, *parts] if reasoning else parts
    return messages


def _reasoning_as_thinking(messages: list[JsonObject]) -> list[JsonObject]:
    for message in messages:
        if "reasoning_content" in message:
            message["thinking"] = message["reasoning_content"]
            if "tool_calls" in message:
                del message["content"]
    return messages


def _results_in_calls(messages: list[JsonObject]) -> list[JsonObject]:
    """Calls, their results and the text that follows those are one message."""
    reshaped: list[JsonObject] = []
    turn: JsonObject | None = None
    for message in messages:
        if "tool_calls" in message:
            turn = {key: value for key, value in message.items() if key in ("role", "tool_calls", "reasoning_content")}
            reshaped.append(turn)
        elif turn and message["role"] == "tool":
            results, response = turn.setdefault("tool_responses", []), message["content"]
            call: list[Any] = turn["tool_calls"][len(results) : len(results) + 1]
            with suppress(ValueError, TypeError):
                response = json.loads(response)
            name = (call and call[0]["function"]["name"]) or message.get("tool_call_id", "")
            results.append({"name": name, "response": response})
        else:
            if turn and message["role"] == "assistant" and message["content"]:
                turn["content"] = message["content"]
            else:
                reshaped.append(message)
            turn = None
    return reshaped


HARMONY = Variant(
    ("<|channel|>",),
    (),
    "<|start|>assistant<|channel|>analysis<|message|>",
    "<|end|><|start|>assistant<|channel|>final<|message|>",
    _reasoning_as_thinking,
)
_TURNS = Variant(
    ("'<|tool_call>call:'",), (), "<|channel>thought\n", "<channel|>", reopens=("<turn|>\n", "<|turn>model\n")
)
_VARIANTS = (
    Variant(("[SYSTEM_PROMPT]", "[TOOL_CALLS]", "[ARGS]"), ("[CALL_ID]",), "[THINK]", "[/THINK]", _reasoning_as_part),
    HARMONY,
    Variant((">>>all", ">>>${recipient}"), (), "<|start_header_id|>assistant<|end_header_id|>\n\n>>>all\n", None),
    Variant(
        ("<|tool_calls_section_begin|>", "<|tool_call_begin|>"),
        (),
        "<|im_assistant|>assistant<|im_middle|><think>",
        "</think>",
    ),
    Variant(("<|tool_list_start|>", "<|tool_list_end|>"), (), "<|im_start|>assistant\n<think>", "</think>"),
    Variant(("List of tools: [",), ("<|tool_list_start|>",), "<|im_start|>assistant\n<think>", "</think>"),
    Variant(("<|role_sep|>", "<|message_sep|>"), ("<|function_call|>",), "assistant<|role_sep|>\n", None),
    Variant(("dsml_token", "function_calls", "DSML"), (), "<｜Assistant｜><think>", "</think>"),
    _TURNS._replace(lacks=("{#- OpenAI Chat Completions:",), reshape=_results_in_calls),
    _TURNS,
)
