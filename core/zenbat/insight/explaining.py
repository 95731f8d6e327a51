"""A count, with all that lies behind it."""

from decimal import Decimal
from typing import Literal

from msgspec import Struct

from zenbat.conversation import Prompt, prompt_text
from zenbat.counting import Counter
from zenbat.insight.budget import whole_number
from zenbat.insight.parts import Part, divide, preview, settle
from zenbat.insight.token_pieces import TokenPiece, first_pieces
from zenbat.requests import Format, Request, read_request
from zenbat.requests.editing import SentHistory
from zenbat.requests.sdk import wire_body


class Explanation(Struct, frozen=True, omit_defaults=True):
    model: str
    format: Format | Literal["text"]
    tokens: int
    parts: list[Part]
    context_length: int | None
    context_share: float | None
    # Dollars, where the operator has set a price.
    cost: Decimal | None
    # The SHA-256 of each file behind the count, by name.
    files: dict[str, str]
    prompt: str | None = None
    pieces: list[TokenPiece] | None = None
    uncounted: list[str] = []


def explain(counter: Counter, subject: str | Request, format: Format | None = None, *, pieces: int = 0) -> Explanation:
    """`pieces` asks for that many of the prompt's first tokens, as text."""
    whole_number(pieces, "pieces")
    model = counter.model
    prompt: Prompt
    if isinstance(subject, str):
        prompt, tokens, uncounted, format = subject, counter.count_text(subject), [], None
        parts = [Part("text", "text", "text", preview(subject), tokens)]
        files = model.tokenizer.files if model.tokenizer else ()
    else:
        body = wire_body(subject)
        conversation = read_request(body, format)
        prompt, format = counter.render(conversation), conversation.format
        prompt_tokens = counter.count_prompt(prompt)
        parts = divide(counter, conversation, SentHistory(body, format), prompt, prompt_tokens)
        count = counter.total(conversation, prompt_tokens)
        tokens, uncounted, files = int(count), list(count.uncounted), model.files
        if conversation.truncate_to:
            settle(parts, tokens)
    return Explanation(
        model.id,
        format or "text",
        tokens,
        parts,
        model.context_length,
        context_share(counter, tokens),
        input_cost(counter, tokens),
        {file.name: counter.files[file.name].sha256 for file in files if file.name in counter.files},
        prompt_text(counter.segments(prompt)),
        first_pieces(counter.encoder, prompt, pieces) if pieces else None,
        uncounted,
    )


def context_share(counter: Counter, tokens: int) -> float | None:
    return tokens / counter.model.context_length if counter.model.context_length else None


def input_cost(counter: Counter, tokens: int) -> Decimal | None:
    return counter.price.input * tokens / 1_000_000 if counter.price else None
