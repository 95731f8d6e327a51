"""Counts for one model. HTTP, the command line and the library all come through here."""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any, Self

from zenbat.conversation import Conversation, Format, Image, Prompt, Rendered, Segment, Uncounted, joined, prompt_text
from zenbat.errors import FormatRefused, InvalidRequest, ModelUnavailable
from zenbat.files.once import Once
from zenbat.files.sources import Paths
from zenbat.files.store import FoundFile
from zenbat.images import ImageRule
from zenbat.memo import Memo
from zenbat.plugin.loading import Loader
from zenbat.plugin.model import Model
from zenbat.settings import Price
from zenbat.templates import Renderer, Template
from zenbat.tokenizers import Tokenizer
from zenbat.tokenizers.count_cache import PromptCounter
from zenbat.tokenizers.encoder import Encoder
from zenbat.tokenizers.stretches import choose_separators
lazy from zenbat.requests import Request, read_request
lazy from zenbat.requests.sdk import wire_body
lazy from zenbat.templates.prompter import Prompter
lazy from zenbat.templates.samples import SAMPLE_TURNS, long_samples

# Each engine fails in its own way on a string that is not Unicode text.
_NOT_UNICODE = (UnicodeError, TypeError, RuntimeError)


class Count(int):
    """A number of tokens. `uncounted` lists, by path, the parts of the request that do not reach the model."""

    uncounted: Sequence[str] = ()

    @property
    def tokens(self) -> int:
        return int(self)

    @classmethod
    def of(cls, tokens: int, uncounted: Sequence[str | Uncounted]) -> Self:
        count = cls(tokens)
        count.uncounted = list(map(str, uncounted))
        return count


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
        self._prompter: Once[Prompter] = Once()
        self._trainers_renderer: Once[Renderer] = Once()
        self._prompts: Once[PromptCounter] = Once()
        self._frame: Once[tuple[list[int], list[int]]] = Once()
        self._warm = False

    def __reduce__(self) -> tuple[Any, ...]:
        return self._reduce()

    def count(self, subject: str | Request, format: Format | None = None) -> Count:
        """The tokens of a text, or of a request: its body as a mapping or as JSON bytes, or a list of messages."""
        if isinstance(subject, str):
            return Count(self.count_text(subject))
        return self.count_conversation(read_request(wire_body(subject), format))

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
        before, prompt, after = self._framed(conversation)
        return self.total(conversation, len(before) + self.count_prompt(prompt, conversation.memo) + len(after))

    def count_conversations(self, conversations: Sequence[Conversation]) -> list[Count]:
        """For conversations that will not come again: no part of their counts is remembered."""
        prompts = list(map(self.render, conversations))
        counts = iter(self.count_texts([prompt for prompt in prompts if isinstance(prompt, str)]))
        return [
            self.total(conversation, next(counts) if isinstance(prompt, str) else self.count_prompt(prompt))
            for conversation, prompt in zip(conversations, prompts, strict=True)
        ]

    def total(self, conversation: Conversation, prompt_tokens: int) -> Count:
        """The count of a conversation whose prompt has this many tokens."""
        images = self.images(conversation)
        tokens = prompt_tokens + sum([image.tokens or 0 for image in images])
        if conversation.truncate_to and self.prompter.traits.truncates:
            tokens = min(tokens, conversation.truncate_to)
        return Count.of(tokens, self.prompter.uncounted(conversation, images))

    def images(self, conversation: Conversation) -> list[Image]:
        """Each with the `tokens` that it adds to the prompt's, or with None if it cannot be counted."""
        return self.prompter.images(conversation)

    def uncounted(self, conversation: Conversation) -> list[str]:
        """What the request holds that no model receives, and what this model's format has no place for."""
        return list(self.total(conversation, 0).uncounted)

    def render(self, conversation: Conversation) -> Prompt:
        """The prompt that the model would receive. Of an image it holds at most one placeholder, with its markers."""
        before, prompt, after = self._framed(conversation)
        if before or after:
            return list[Segment | int]([*before, Segment(prompt_text(prompt)), *after])
        return joined(prompt)

    def render_as_is(self, /, **variables: Any) -> str:
        """What transformers' `apply_chat_template` gives for `messages`, `tools` and any other variables."""
        renderer = self._trainers_renderer.value or self._trainers_renderer.get(self._load_trainers_renderer)
        if (render := getattr(renderer, "render_as_is", None)) is None:
            raise FormatRefused(f"{self.model.id} has no Jinja template that a trainer would render its chats with")
        return str(render(variables))

    def _framed(self, conversation: Conversation) -> tuple[list[int], Rendered, list[int]]:
        """The prompt, between the start and end tokens that the tokenizer adds if the request asks for them."""
        prompt = self.prompter.render(conversation)
        if not (conversation.add_special_tokens and self.prompter.traits.is_framed) or isinstance(prompt, list):
            return [], prompt, []
        before, after = self._frame.value or self._frame.get(self.encoder.frame)
        return before, prompt, after

    def count_prompt(self, prompt: Rendered, memo: Memo | None = None) -> int:
        if not prompt:
            return 0
        try:
            return self.prompts.count(prompt, memo)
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

    def _spell(self, prompt: Rendered) -> str:
        return prompt_text(self.segments(prompt) if isinstance(prompt, list) else prompt)

    @property
    def prompter(self) -> Prompter:
        return self._prompter.value or self._prompter.get(self._load_prompter)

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

    def _load_encoder(self) -> Encoder:
        if self.model.tokenizer is None:
            raise InvalidRequest(f"{self.model.id} has no tokenizer, so it cannot be counted")
        return self._load(self.model.tokenizer, self.model.tokenizer.load)

    def _load_prompter(self) -> Prompter:
        model = self.model
        if model.template is None:
            raise FormatRefused(f"{model.id} has no chat template, so it counts text only")
        return Prompter(
            self._load(model.template, model.template.load),
            rules=model.rules,
            options=model.options,
            image_tokens=self._load(model.images, model.images.load) if model.images else None,
            spell=self._spell,
        )

    def _load_trainers_renderer(self) -> Renderer:
        template = self.model.training_template
        return self._load(template, template.load) if template else self.prompter.renderer

    def _load_prompts(self) -> PromptCounter:
        samples = list(filter(None, map(self.prompter.show, long_samples())))
        return PromptCounter(self.encoder, self._loader.cache, choose_separators(self.encoder, samples, SAMPLE_TURNS))

    def _load[T](self, part: Tokenizer | Template | ImageRule, load: Callable[[Paths], T]) -> T:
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
