"""Counts for one model. HTTP, the command line and the library all come through here."""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeVar

from msgspec.structs import replace

from zenbat.conversation import Conversation, Prompt, Rendered, Segment, joined, prompt_text
from zenbat.errors import FormatRefused, InvalidRequest, LimitExceeded, ModelUnavailable
from zenbat.files.once import Once
from zenbat.files.sources import Paths
from zenbat.files.store import FoundFile
from zenbat.limits import PromptBudget
from zenbat.plugin.loading import Loader
from zenbat.plugin.model import Model
from zenbat.settings import Price
from zenbat.templates import Renderer, Template
from zenbat.templates.samples import SAMPLE_TURNS, Samples
from zenbat.tokenizers import Tokenizer
from zenbat.tokenizers.count_cache import PromptCounter, choose_separator
from zenbat.tokenizers.encoder import Encoder

if TYPE_CHECKING:
    from zenbat.requests import Format, Request

T = TypeVar("T")

# Each engine fails in its own way on a string that is not Unicode text.
_NOT_UNICODE = (UnicodeError, TypeError, RuntimeError)


class Count(int):
    """A number of tokens. `uncounted` lists, by path, the parts of the request that do not reach the model."""

    uncounted: Sequence[str] = ()

    @property
    def tokens(self) -> int:
        return int(self)

    @classmethod
    def of(cls, tokens: int, uncounted: Sequence[str]) -> Self:
        count = cls(tokens)
        count.uncounted = list(uncounted)
        return count


class _Format(NamedTuple):
    render: Renderer
    samples: Samples


class Counter:
    """Thread-safe. It loads its files on first use, and pickles small. Get one from `Registry.counter`."""

    def __init__(self, model: Model, loader: Loader, price: Price | None, reduce: Callable[[], tuple[Any, ...]]):
        self.model = model
        self.price = price
        self.endpoints = frozenset(model.served_endpoints)
        # The copies that have been loaded so far, by file name.
        self.files: dict[str, FoundFile] = {}
        self._loader = loader
        self._reduce = reduce
        self._encoder: Once[Encoder] = Once()
        self._format: Once[_Format] = Once()
        self._prompts: Once[PromptCounter] = Once()
        self._warm = False

    def __reduce__(self) -> tuple[Any, ...]:
        return self._reduce()

    def count(self, subject: str | Request, format: Format | None = None) -> Count:
        """The tokens of a text, or of a request: its body as a mapping or as JSON bytes, or a list of messages."""
        if isinstance(subject, str):
            return Count(self.count_text(subject))
        from zenbat.requests import read_request

        return self.count_conversation(read_request(subject, format))

    def count_text(self, text: str) -> int:
        encoder = self.encoder
        try:
            return encoder.count(text)
        except _NOT_UNICODE:
            _refuse_surrogates(text)
            raise

    def count_texts(self, texts: Sequence[str]) -> list[int]:
        try:
            return self.encoder.count_each(texts)
        except _NOT_UNICODE:
            _refuse_surrogates(*texts)
            raise

    def count_conversation(self, conversation: Conversation) -> Count:
        tokens = self.count_prompt(self._render(conversation)) + sum([image.tokens for image in conversation.images])
        return Count.of(tokens, self.uncounted(conversation))

    def render(self, conversation: Conversation) -> Prompt:
        """The prompt that the model would receive. Images leave no trace in it."""
        return joined(self._render(conversation))

    def _render(self, conversation: Conversation) -> Rendered:
        render = self._loaded_format().render
        if not conversation.messages:
            return ""
        if self.model.options:
            conversation = replace(conversation, options={**self.model.options, **conversation.options})
        try:
            prompt = render(conversation)
        except RecursionError:
            raise LimitExceeded("the request is nested too deeply for this model's format") from None
        except UnicodeEncodeError:
            raise InvalidRequest("a tool or a call's arguments hold a lone surrogate") from None
        texts = [part[0] for part in prompt if not isinstance(part, int)] if isinstance(prompt, list) else prompt
        PromptBudget(conversation).spend(len(prompt) if isinstance(prompt, str) else sum(map(len, texts)))
        return prompt

    def count_prompt(self, prompt: Rendered) -> int:
        if not prompt:
            return 0
        try:
            return self.prompts.count(prompt)
        except _NOT_UNICODE:
            _refuse_surrogates(prompt_text(prompt))
            raise

    def encode_prompt(self, prompt: Prompt) -> list[int]:
        encode = self.encoder.encode
        if isinstance(prompt, str):
            return encode(prompt)
        return [token for part in prompt for token in ([part] if isinstance(part, int) else encode(*part))]

    def segments(self, prompt: Prompt) -> list[Segment]:
        """The prompt as text to show. Each run of token ids is spelled out as one segment."""
        segments: list[Segment] = []
        for is_ids, run in groupby([Segment(prompt)] if isinstance(prompt, str) else prompt, lambda p: type(p) is int):
            parts: list[Any] = list(run)
            segments += [Segment(self.encoder.decode(parts))] if is_ids else parts
        return segments

    def uncounted(self, conversation: Conversation) -> list[str]:
        """What the request holds that no model receives, and what this model's format has no place for."""
        samples = self._loaded_format().samples
        lost = [] if samples.show_tools else [f"tools[{origin}]: tools" for origin in conversation.tool_origins]
        if not samples.show_calls:
            key = conversation.messages_key
            lost += [f"{key}[{message.origin}]: tool calls" for message in conversation.messages if message.calls]
        return conversation.uncounted + [f"{what} are not in this model's format" for what in lost]

    @property
    def encoder(self) -> Encoder:
        return self._encoder.value or self._encoder.get(self._load_encoder)

    @property
    def prompts(self) -> PromptCounter:
        return self._prompts.value or self._prompts.get(self._load_prompts)

    def load(self, *, chat: bool = True) -> None:
        """Load everything now, so that no later count waits. `chat=False` leaves the template out."""
        self.encoder.warm()
        self._warm = True
        if chat and self.model.template:
            self._prompts.get(self._load_prompts)

    def is_loaded(self, *, chat: bool = True) -> bool:
        return self._warm and (self._prompts.value is not None or not chat or not self.model.template)

    def _loaded_format(self) -> _Format:
        return self._format.value or self._format.get(self._load_format)

    def _load_encoder(self) -> Encoder:
        if self.model.tokenizer is None:
            raise InvalidRequest(f"{self.model.id} has no tokenizer, so it cannot be counted")
        return self._load(self.model.tokenizer, self.model.tokenizer.load)

    def _load_format(self) -> _Format:
        if self.model.template is None:
            raise FormatRefused(f"{self.model.id} has no chat template, so it counts text only")
        render = self._load(self.model.template, self.model.template.load)
        return _Format(render, Samples.of(render, self.model.options))

    def _load_prompts(self) -> PromptCounter:
        separator = choose_separator(self.encoder, self._loaded_format().samples.prompts, SAMPLE_TURNS)
        return PromptCounter(self.encoder, self._loader.cache, separator)

    def _load(self, part: Tokenizer | Template, load: Callable[[Paths], T]) -> T:
        try:
            loaded, found = self._loader.load(self.model.id, part, load)
        except ModelUnavailable as error:
            raise ModelUnavailable(f"{self.model.id} is unavailable: {error}") from error
        self.files.update({file.file.name: file for file in found})
        return loaded


def _refuse_surrogates(*texts: str) -> None:
    for text in texts:
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise InvalidRequest(f"the text holds a lone surrogate at character {error.start}") from None
