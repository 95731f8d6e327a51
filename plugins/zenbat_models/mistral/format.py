"""Gives a conversation to mistral-common as vLLM does, and takes the prompt back with its texts not yet encoded."""

from copy import copy
from hashlib import sha256
from pathlib import Path
from threading import Lock
from typing import Any

from cachetools import LRUCache, cached
from mistral_common.exceptions import MistralCommonException
from mistral_common.protocol.instruct.normalize import get_normalizer
from mistral_common.protocol.instruct.request import ChatCompletionRequest
from mistral_common.protocol.instruct.validator import ValidationMode, get_validator
from mistral_common.tokens.tokenizers.base import Tokenizer
from mistral_common.tokens.tokenizers.mistral import MistralTokenizer
from pydantic import ValidationError

from zenbat import Conversation, FormatRefused, JsonObject, Message, Segment, Traits, kind_of, to_json
from zenbat_models.mistral.tekken import load_without_words

_ID_LENGTH = 9


class _TextKeeper:
    """Stands in for the library's tokenizer, so that zenbat's can count the texts. A negative id stands for each."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        self.texts: list[str] = []

    def __getattr__(self, name: str) -> Any:
        return getattr(self._tokenizer, name)

    def encode(self, text: str, bos: bool, eos: bool) -> list[int]:
        self.texts.append(text)
        return [-len(self.texts)]

    def decode(self, *arguments: object, **options: object) -> str:
        return ""


class MistralFormat(Traits):
    keeps_billing_line = True

    def __init__(self, path: Path) -> None:
        whole = load_without_words(path) if path.suffix == ".json" else MistralTokenizer.from_file(path)
        self._instruct = whole.instruct_tokenizer
        tokenizer = self._instruct.tokenizer
        self._validator = get_validator(tokenizer.version, ValidationMode.test)
        self._normalizer = get_normalizer(tokenizer.version, tokenizer.model_settings_builder)
        # Checking the tools' schemas takes longer than all the rest, and an agent sends the same ones on every turn.
        self._check_settings = cached(LRUCache(1024), key=_settings_key, lock=Lock())(self._validate_settings)

    def _validate_settings(self, conversation: Conversation) -> None:
        self._validator.validate_request(_request([{"role": "user", "content": ""}], conversation, continues=False))

    def __call__(self, conversation: Conversation) -> list[Segment | int]:
        instruct: Any = copy(self._instruct)
        instruct.tokenizer = keeper = _TextKeeper(instruct.tokenizer)
        try:
            request = _request(_messages(conversation), conversation, continues=conversation.continue_final_message)
            self._validator.validate_messages(request.messages)
            self._check_settings(conversation)
            ids = instruct.encode_instruct(self._normalizer.from_chat_completion_request(request)).tokens
        except ValidationError as error:
            raise FormatRefused(f"mistral-common refuses the request: {error.errors()[0]['msg']}") from None
        except (MistralCommonException, ValueError, AssertionError) as error:
            raise FormatRefused(f"mistral-common refuses the request: {str(error)[:300]}") from None
        return [id if id >= 0 else Segment(keeper.texts[-id - 1], False) for id in ids]


def _request(messages: list[JsonObject], conversation: Conversation, *, continues: bool) -> ChatCompletionRequest[Any]:
    settings: JsonObject = {"reasoning_effort": conversation.options.get("reasoning_effort")}
    form = conversation.response_format or {}
    if form.get("type") == "json_object" or (form.get("json_schema") or {}).get("schema") is not None:
        settings["response_format"] = form
    return ChatCompletionRequest.from_openai(messages, conversation.tools or None, continues, **settings)


def _settings_key(conversation: Conversation) -> bytes:
    return sha256(to_json([conversation.tools, conversation.options, conversation.response_format]).encode()).digest()


def _messages(conversation: Conversation) -> list[JsonObject]:
    if conversation.sends_options and conversation.format != "responses":
        raise FormatRefused("chat_template_kwargs: Mistral's format takes none")
    messages = [_message(message, conversation) for message in conversation.messages]
    if conversation.add_generation_prompt and messages and messages[-1]["role"] == "assistant":
        raise FormatRefused("the last message is the assistant's, so Mistral's format can only continue it")
    return messages


def _message(message: Message, conversation: Conversation) -> JsonObject:
    # vLLM shortens ids to the length that the format asks for, except in a Responses request.
    start = None if conversation.format == "responses" else -_ID_LENGTH
    if conversation.format == "responses" and message.listed and message.parts:
        raise FormatRefused(f"input[{message.origin}]: Mistral's format takes no list of parts here; send a string")
    parts = [part for part in message.parts if kind_of(part) != "image"]
    content: Any = [{"type": kind_of(part), kind_of(part): str(part)} for part in parts]
    # A `refusal` that is a field of the message, and not one of its parts, does not reach the library.
    if not message.listed and all(kind_of(part) in ("text", "refusal") for part in parts):
        content = "".join([part for part in parts if kind_of(part) == "text"]) if parts else None
    sent = {"role": message.sent_role or message.role, "content": content, "reasoning": message.reasoning}
    if message.role == "tool":
        return sent | {"tool_call_id": (message.call_id or "")[start:], "name": message.name}
    sent["tool_calls"] = [
        {"id": call.id[start:], "function": {"name": call.name, "arguments": call.arguments}} for call in message.calls
    ]
    return sent
