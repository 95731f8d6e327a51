"""The largest request that gets a count. Each limit lies well past what fits any context window."""

import msgspec

from zenbat.conversation import Conversation
from zenbat.errors import LimitExceeded

MAX_MESSAGES = 100_000
MAX_TOOLS = 10_000
# Parsing is cheap per byte but not per value: 32 MiB of `[],` would take most of a gigabyte.
MAX_JSON_VALUES = 2_000_000
# The JSON parser's own limit.
MAX_NESTING = 200

# A prompt may hold FREE_PROMPT_CHARS, plus PROMPT_GROWTH times the conversation's own size.
FREE_PROMPT_CHARS = 8_000_000
PROMPT_GROWTH = 3


class PromptBudget:
    """Stops a format that repeats its input, such as one that writes a tool again for each reference to it."""

    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        self._spent = 0
        self.limit = self._free = conversation.free_prompt_chars or FREE_PROMPT_CHARS

    def spend(self, characters: int) -> None:
        self._spent += characters
        if self._spent > self.limit:
            self.check(self._spent)

    def check(self, size: int) -> None:
        """Raise if a prompt of `size` characters is too long."""
        # Few prompts get this far, so the conversation is measured only now.
        if size > self.limit == self._free:
            self.limit += PROMPT_GROWTH * len(msgspec.json.encode(self._conversation, enc_hook=str))
        if size > self.limit:
            raise LimitExceeded(f"this model's format makes the request a prompt of over {self.limit:,} characters")
