"""`zenbat explain`: where a request's tokens go, as a table with bars."""

import shutil
from collections.abc import Sequence

import click
import msgspec
from rich.cells import cell_len, set_cell_size

from zenbat import Registry, Settings, insight
from zenbat.requests import Format
from zenbat_app.cli.inputs import chat_option, file_argument
from zenbat_app.cli.insight_io import (
    bar,
    dollars,
    percent,
    request_or_text,
    text_option,
    warn_uncounted,
    write_text,
)
from zenbat_app.cli.options import format_option, json_option, model_option, with_settings
from zenbat_app.cli.terminal import printable

_COLOURS = {"system": "magenta", "tool": "yellow", "message": "cyan", "image": "green", "template": "blue"}
_BAR_WIDTH = 16
_WIDEST_LABEL = 28
_NARROWEST_PREVIEW = 10


@click.command("explain")
@model_option
@file_argument
@chat_option
@text_option
@format_option
@click.option("--top", type=click.IntRange(min=1), metavar="N", help="Show only the N largest parts.")
@click.option("--prompt", "show_prompt", is_flag=True, help="Print the rendered prompt, and nothing else.")
@json_option
@with_settings
def command(
    settings: Settings,
    model: str,
    file: str,
    chat: bool,
    text: bool,
    format: Format | None,
    top: int | None,
    show_prompt: bool,
    as_json: bool,
) -> None:
    """Show where the tokens of the request in FILE, or on standard input, go."""
    counter = Registry.discover(settings).counter(model)
    with request_or_text(file, chat=chat or bool(format), text=text) as subject:
        explanation = insight.explain(counter, subject, format)
    if as_json:
        click.echo(msgspec.json.encode(explanation))
        return
    if show_prompt:
        write_text(explanation.prompt or "")
    else:
        click.echo("\n".join([*_table(_largest(explanation.parts, top), explanation.tokens), *_summary(explanation)]))
    warn_uncounted(explanation.uncounted)


def _largest(parts: list[insight.Part], top: int | None) -> list[insight.Part]:
    if top is None:
        return parts
    ranked = sorted(parts, key=lambda part: -part.tokens)
    rest = insight.Part("text", f"{len(ranked) - top:,} more", "", tokens=sum(part.tokens for part in ranked[top:]))
    return [*ranked[:top], rest] if len(ranked) > top else ranked


def _table(parts: Sequence[insight.Part], total: int) -> list[str]:
    """Laid out by hand, since a table may have 100,000 rows and rich's Table is slow on so many."""
    labels = [printable(_label(part)) for part in parts]
    path_width = max(len("total"), *[len(part.path) for part in parts])
    label_width = min(_WIDEST_LABEL, max(map(cell_len, labels)))
    tokens_width = max(len("tokens"), len(f"{total:,}"))

    def cells(path: str, label: str, tokens: str, share: str) -> str:
        return f"{path:{path_width}}  {_fitted(label, label_width)}  {tokens:>{tokens_width}}  {share:>6}"

    header = cells("part", "", "tokens", "share")
    room = shutil.get_terminal_size((120, 24)).columns - len(header) - _BAR_WIDTH - 4
    largest = max(part.tokens for part in parts)
    lines = [click.style(header, bold=True)]
    for part, label in zip(parts, labels, strict=True):
        line = cells(part.path, label, f"{part.tokens:,}", percent(part.tokens / total if total else 0))
        drawn = click.style(bar(part.tokens, largest, _BAR_WIDTH), fg=_COLOURS.get(part.kind))
        preview = _fitted(printable(part.preview), room).rstrip() if room >= _NARROWEST_PREVIEW else ""
        lines.append(f"{line}  {drawn}  {click.style(preview, dim=True)}")
    return [*lines, click.style(cells("total", "", f"{total:,}", "").rstrip(), bold=True)]


def _label(part: insight.Part) -> str:
    if part.tools:
        what = "call" if "tool_call" in part.holds else "result"
        return f"{what}: {', '.join(dict.fromkeys(part.tools))}{' + text' if 'text' in part.holds else ''}"
    return "reasoning" if part.holds == ("reasoning",) else "" if part.label == part.path else part.label


def _fitted(text: str, width: int) -> str:
    return set_cell_size(text, width) if cell_len(text) <= width else set_cell_size(text, width - 1) + "…"


def _summary(explanation: insight.Explanation) -> list[str]:
    lines = ["", f"model    {explanation.model}"]
    if explanation.context_share is not None:
        lines.append(f"context  {percent(explanation.context_share)} of {explanation.context_length:,} tokens")
    if explanation.cost is not None:
        lines.append(f"cost     {dollars(explanation.cost)}")
    return lines + [f"file     {name}  sha256:{sha256[:16]}" for name, sha256 in explanation.files.items()]
