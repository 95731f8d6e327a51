"""Takes a conversation to one model's prompt: through its rules, the engine's conversion and its template."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from msgspec.structs import replace

from zenbat.conversation import Conversation, Format, Image, Message, Part, Rendered, ToolCall, Traits, Uncounted
from zenbat.errors import FormatRefused, InvalidRequest, LimitExceeded
from zenbat.images import ImageTokens
from zenbat.limits import PromptBudget
from zenbat.requests.conversion import Conversion
from zenbat.templates import Renderer
from zenbat.templates.losses import Losses

_IMAGE = Part("", "image", image=Image("", 0, (28, 28)))


class Prompter:
    """`spell` gives a prompt's text, which takes the tokenizer where it holds token ids."""

    def __init__(
        self,
        renderer: Renderer,
        *,
        rules: Callable[[Conversation], Conversation] | None,
        options: Mapping[str, Any],
        image_tokens: ImageTokens | None,
        spell: Callable[[Rendered], str],
    ) -> None:
        self.renderer = renderer
        self._rules = rules or (lambda conversation: conversation)
        self._image_tokens = image_tokens
        self._spell = spell
        self.traits = traits = renderer if isinstance(renderer, Traits) else Traits()
        self._convert = Conversion(traits, options, lambda converted: self._try(self._write, converted))
        self._losses = Losses(self.show, traits)
        self._shows_image = cache(self._try_an_image)

    def render(self, conversation: Conversation) -> Rendered:
        conversation = self._rules(conversation)
        if conversation.images:
            conversation = replace(conversation, messages=self._place_images(conversation)[0])
        if not (conversation.messages or conversation.add_generation_prompt):
            return ""
        return self._write(self._convert(conversation))

    def show(self, conversation: Conversation) -> str | None:
        """The prompt's text, or None if the format refuses."""
        return self._try(self.render, conversation)

    def images(self, conversation: Conversation) -> list[Image]:
        """Each with the `tokens` that it adds to the prompt's, or with None if it cannot be counted."""
        return self._place_images(self._rules(conversation))[1] if conversation.images else []

    def uncounted(self, conversation: Conversation, images: list[Image]) -> list[Uncounted]:
        unknown = [
            Uncounted(image.path, self._why_not(image), image.origin) for image in images if image.tokens is None
        ]
        return [*conversation.uncounted, *unknown, *self._losses.find(conversation)]

    def _write(self, conversation: Conversation) -> Rendered:
        try:
            prompt = self.renderer(conversation)
        except RecursionError:
            raise LimitExceeded("the request is nested too deeply for this model's format") from None
        except UnicodeEncodeError:
            raise InvalidRequest("a tool or a call's arguments hold a lone surrogate") from None
        texts = [part[0] for part in prompt if not isinstance(part, int)] if isinstance(prompt, list) else prompt
        PromptBudget(conversation).spend(len(prompt) if isinstance(prompt, str) else sum(map(len, texts)))
        return prompt

    def _try(self, render: Callable[[Conversation], Rendered], conversation: Conversation) -> str | None:
        try:
            return self._spell(render(conversation))
        except FormatRefused:
            return None

    def _place_images(self, conversation: Conversation) -> tuple[list[Message], list[Image]]:
        """The template is shown only the images that the model's own rule counts. The others leave their turns."""
        images = {image.path: image for image in conversation.images}
        messages = []
        for message in conversation.messages:
            parts = []
            for part in message.parts:
                if isinstance(part, Part) and part.image:
                    image = images[part.image.path]
                    if image.tokens is not None or (tokens := self._own_tokens(image, conversation, message)) is None:
                        continue
                    images[image.path] = replace(image, tokens=tokens)
                parts.append(part)
            is_whole = len(parts) == len(message.parts)
            messages.append(message if is_whole else replace(message, parts=tuple(parts or [""])))
        return messages, list(images.values())

    def _own_tokens(self, image: Image, conversation: Conversation, message: Message) -> int | None:
        role = message.role if message.role in ("system", "assistant", "tool") else "user"
        if not (self._image_tokens and image.size and self._shows_image(conversation.format, role)):
            return None
        try:
            # One of them is the placeholder that the template writes.
            return self._image_tokens(*image.size) - 1
        except FormatRefused as error:
            raise FormatRefused(f"{image.path}: {error}") from None

    def _try_an_image(self, format: Format, role: str) -> bool:
        question, call = Message("user", ("Text",)), Message("assistant", calls=(ToolCall("call00001", "tool", {}),))
        before = {"assistant": [question], "tool": [question, call]}.get(role, [])

        def show(*parts: str) -> str | None:
            messages = [*before, Message(role, parts, listed=True, call_id="call00001"), question]
            converted = self._convert(Conversation(messages, format=format, images=[Image("", 0, None)]))
            return self._try(self._write, converted)

        # A format that refuses an image is shown it, so that the caller learns why.
        return (with_image := show("Text", _IMAGE)) is None or with_image != show("Text")

    def _why_not(self, image: Image) -> str:
        if self._image_tokens is None:
            return "image, and no rule for this model's images is known"
        return "image, which this model's format drops" if image.size else "image given by a URL, which is not fetched"
