"""What the formats have in common: texts, schemas, arguments, images, options and the plan of a conversation."""

import base64
import json
import string
from functools import cache
from io import BytesIO
from typing import Any, Literal

lazy from PIL import Image

from zenbat.conversation import JsonObject
from zenbat.testing.generator.dice import Dice

# fmt: off
_WORDS = (
    "Hello", "the weather in Bilbao", "Read the file, then run the tests.", "It's 14.5 degrees", "Why?", "ok",
    "def f(x):\n    return {'a': x}", "1234567", "I'LL DON'T we've", "# Title\n\n- one\n- two", "/src/main.py:12",
)
_UNICODE = (
    "你好，世界", "こんにちは", "Привет", "مرحبا", "São Paulo", "e\u0301", "\u1112\u1161\u11ab", "\u0c1c\u0c4d\u0c3c",
    "🙂", "👩\u200d👩\u200d👧", "\ufb01 \u212b", "'ſ'LL", "\u00a0", "\u2028", "\u3000", "\ufeff", "\x85", "\x1f",
    "\x00", "\x7f", "٣٤٥٦", "ǅ",
)
_MARKUP = (
    "\n", "\n\n", "\r\n", "\t", "  ", '"quoted"', "back\\slash", "<b>&amp;</b>", "{{ x }}", "{% if %}", '{"a": 1}',
    "[]", "_" * 300, " " * 40, "null", "/think", "/no_think",
)
_SPECIAL = (
    "<think>", "</think>", "<think>\nhm\n</think>\n\n", "<tool_call>", "</tool_call>",
    "<tool_response>x</tool_response>", "<|im_start|>", "<|im_end|>", "<|endoftext|>", "<|user|>", "<|assistant|>",
    "<|eot_id|>", "<|begin_of_text|>", "<｜User｜>", "<｜end▁of▁sentence｜>", "｜DSML｜", "<|start|>", "<|end|>",
    "<|channel|>", "<|message|>", "<|constrain|>", "[INST]", "[TOOL_CALLS]", "<s>", "</s>", "[e~[", "]~b]",
    "<mm:think>", "</mm:think>",
)
_SCALARS = (1, True, False, None, 0, -7, 2.5, 1.0, 1e-7, 1e22, 2**53 + 1, 2**64)
_KEYS = ("city", "path", "command", "limit", "type", "items", "description", "name", "año", "a b", "$x")
_RARE_SCHEMAS = (
    {"$ref": "#/$defs/Unit"}, {"allOf": [{"$ref": "#/$defs/Unit"}]}, {"type": "string", "format": "uri"},
    {"type": "integer", "exclusiveMinimum": 0}, {"enum": ["a", 1, None]}, {"type": "null"},
    {"type": "object", "propertyNames": {"type": "string"}, "additionalProperties": {"type": "string"}},
    {"type": "array", "prefixItems": [{"type": "number"}], "items": False},
)
_OPTIONS: JsonObject = {
    "enable_thinking": (False, True), "thinking": (False, True), "clear_thinking": (False, True),
    "drop_thinking": (False, True), "preserve_thinking": (True, False), "keep_all_reasoning": (False, True),
    "truncate_history_thinking": (False, True), "medium_effort": (True,), "unheard_of": ("x", None),
    "thinking_mode": ("disabled", "enabled", "adaptive"), "reasoning_effort": ("low", "high", "max", "none"),
    "add_generation_prompt": (False,), "date_string": ("1 May 2026",),
}
# fmt: on
_IMAGE_SIZES = ((64, 64), (1, 1), (28, 28), (33, 95), (300, 200), (17, 640), (272, 240), (1024, 768))
TOOL_NAMES = ("get_weather", "Read", "exec_command", "mcp__files__list-all", "search2")
BILLING_HEADER = "x-anthropic-billing-header: cc_version=2.1.0; cc_entrypoint=cli;"

type Step = Literal["user", "assistant", "calls"]


def steps(dice: Dice, *, calls: bool) -> list[Step]:
    """Users and the assistant take turns. "calls" stands for the assistant's calls and their results."""
    plan: list[Step] = []
    for _ in range(dice.pick(1, 1, 2, 2, 3)):
        plan.append("user")
        plan += ["calls"] * (dice.pick(0, 1, 1, 2) if calls else 0)
        if not dice.odd(8):
            plan.append("assistant")
    return plan[:-1] if plan[-1] == "assistant" and not dice.odd(15) else plan


def text(dice: Dice) -> str:
    if dice.odd(6):
        return str(dice.pick("", "", " ", "\n"))
    return str(dice.pick(" ", "", "\n")).join(dice.some(_phrase, 1, 3))


def _phrase(dice: Dice) -> str:
    if dice.chance(4):
        # Any plane, and often combining marks, without the surrogates.
        low, high = dice.pick((0x20, 0x24F), (0x300, 0x36F), (0x370, 0xD7FF), (0xE000, 0x1FAFF))
        return "".join(dice.some(lambda dice: chr(dice.between(low, high)), 1, 4))
    return str(dice.pick(*dice.pick(_WORDS, _WORDS, _WORDS, _WORDS, _UNICODE, _MARKUP, _SPECIAL)))


def value(dice: Dice, depth: int = 2) -> Any:
    match dice.pick("text", "text", "scalar", "scalar", "list", "object") if depth else "scalar":
        case "text":
            return text(dice)
        case "list":
            return dice.some(lambda dice: value(dice, depth - 1), 0, 2)
        case "object":
            return arguments(dice, depth - 1)
    return dice.pick(*_SCALARS)


def arguments(dice: Dice, depth: int = 2) -> JsonObject:
    return {dice.pick(*_KEYS): value(dice, depth) for _ in range(dice.pick(1, 1, 2, 3, 0))}


def argument_text(dice: Dice) -> str:
    if dice.odd(12):
        return str(dice.pick("", "{", "[1]", "null", '"x"', "not json", ' {"a":1e2, "a" : 1.50}\n', '{"a": 1e999}'))
    return json.dumps(arguments(dice), ensure_ascii=dice.chance(30), separators=dice.pick(None, (",", ":")))


def schema(dice: Dice, depth: int = 2) -> JsonObject:
    """A tool's parameters."""
    if dice.odd(8):
        return dict(dice.pick({}, {"type": "object"}, {"properties": {"city": {"type": "string"}}}))
    properties = {dice.pick(*_KEYS): _property(dice, depth) for _ in range(dice.pick(1, 2, 3, 0))}
    return dice.reordered(
        {"type": "object", "properties": properties}
        | dice.maybe(70, required=[key for key in properties if dice.chance(60)])
        | dice.maybe(30, additionalProperties=False)
        | dice.maybe(10, description=text(dice))
        | dice.maybe(15, **{"$schema": "https://json-schema.org/draft/2020-12/schema"})
        | dice.oddly(10, **{"$defs": {"Unit": {"type": "string", "enum": ["km", "mi"]}}})
    )


def _property(dice: Dice, depth: int) -> JsonObject:
    kind = dice.pick("string", "string", "integer", "number", "boolean", *(("array", "object") if depth else ()))
    found: JsonObject = {"type": kind}
    if dice.odd(20):
        members = dice.some(lambda dice: _property(dice, 0), 1, 2)
        found = dice.pick({"type": [kind, "null"]}, {"anyOf": members}, {"oneOf": members}, {"const": 1}, {}).copy()
    elif dice.odd(8):
        found = dict(dice.pick(*_RARE_SCHEMAS))
    elif kind == "object":
        found = schema(dice, depth - 1)
    elif kind == "array":
        found |= dice.maybe(90, items=_property(dice, depth - 1)) | dice.maybe(20, minItems=1, maxItems=4)
    elif kind == "string":
        found |= dice.maybe(25, enum=["celsius", "°F"]) | dice.maybe(10, pattern="^[a-z]+$", maxLength=80)
    elif kind != "boolean":
        found |= dice.maybe(30, minimum=0, maximum=dice.pick(10, 2**53 - 1)) | dice.oddly(10, enum=[1, 2])
    found |= dice.maybe(70, description=text(dice)) | dice.maybe(12, default=value(dice, 1))
    return dice.reordered(
        found | dice.oddly(10, title="Title", encrypted=True) | dice.oddly(5, nullable=True, examples=["a", 1])
    )


def function(dice: Dice, name: str, schema_key: str = "parameters") -> JsonObject:
    """A tool's declaration, without the wrapping that its format gives it."""
    return (
        {"name": name}
        | (dice.maybe(88, description=text(dice)) or dice.oddly(30, description=None))
        | {schema_key: schema(dice)}
        | dice.maybe(15, strict=False)
        | dice.oddly(4, strict=True)
        | dice.oddly(15, defer_loading=dice.pick(True, True, False))
    )


def tool_names(dice: Dice) -> list[str]:
    return dice.shuffled(list(TOOL_NAMES))[: dice.pick(0, 0, 1, 1, 2, 3)]


def calls(dice: Dice, names: list[str], prefix: str) -> list[tuple[str, str]]:
    """The id and the tool of each call in one turn."""

    def call(dice: Dice) -> tuple[str, str]:
        letters = "".join(dice.some(lambda dice: dice.pick(*string.ascii_letters, *string.digits), 9, 9))
        return dice.pick("call_1", "functions.f:0") if dice.odd(6) else prefix + letters, dice.pick(*names)

    return dice.some(call, 1, dice.pick(1, 1, 1, 3))


def effort(dice: Dice) -> str:
    return str(dice.pick("none", "minimal", "xhigh", "max") if dice.odd(60) else dice.pick("high", "low", "medium"))


def template_options(dice: Dice) -> JsonObject:
    keys = dice.some(lambda dice: dice.pick("enable_thinking", dice.pick(*_OPTIONS)), 0, 2)
    return dice.oddly(35, chat_template_kwargs={key: dice.pick(*_OPTIONS[key]) for key in keys})


def has_image(dice: Dice) -> bool:
    return dice.images and dice.chance(20)


def image(dice: Dice) -> tuple[str, str]:
    """A media type, and the image in base64."""
    kind = dice.pick("png", "jpeg", "webp", "gif")
    return f"image/{kind}", _encoded(kind, dice.pick(*_IMAGE_SIZES))


def image_url(dice: Dice) -> str:
    return "data:{};base64,{}".format(*image(dice))


@cache
def _encoded(kind: str, size: tuple[int, int]) -> str:
    file = BytesIO()
    Image.new("RGB", size).save(file, kind)
    return base64.b64encode(file.getvalue()).decode()
