"""Exact token counts for open-weight models. Importing this loads no tokenizer, template engine or web stack."""

from zenbat import endpoints
from zenbat.backends import SentencePiece, TiktokenRanks, TokenizerJson
from zenbat.conversation import Conversation, JsonObject, Message, Prompt, Segment, ToolCall, prompt_text
from zenbat.counting import Count, Counter
from zenbat.encoder import AddedToken, Encoder
from zenbat.errors import (
    FormatRefused,
    InvalidField,
    InvalidJson,
    InvalidRequest,
    InvalidSettings,
    LimitExceeded,
    ModelUnavailable,
    UnknownModel,
    ZenbatError,
)
from zenbat.files import File, HubRepo, LocalFolder
from zenbat.hookspecs import hookimpl
from zenbat.jinja import JinjaTemplate, Variables
from zenbat.json_text import COMPACT, to_json
from zenbat.limits import PromptBudget
from zenbat.model import Model, Paths, PythonTemplate, Renderer, Template, Tokenizer
from zenbat.registry import Registry
from zenbat.settings import Settings
from zenbat.shortcuts import compare, count, counter, explain, fit, split

__all__ = [
    "COMPACT",
    "AddedToken",
    "Conversation",
    "Count",
    "Counter",
    "Encoder",
    "File",
    "FormatRefused",
    "HubRepo",
    "InvalidField",
    "InvalidJson",
    "InvalidRequest",
    "InvalidSettings",
    "JinjaTemplate",
    "JsonObject",
    "LimitExceeded",
    "LocalFolder",
    "Message",
    "Model",
    "ModelUnavailable",
    "Paths",
    "Prompt",
    "PromptBudget",
    "PythonTemplate",
    "Registry",
    "Renderer",
    "Segment",
    "SentencePiece",
    "Settings",
    "Template",
    "TiktokenRanks",
    "Tokenizer",
    "TokenizerJson",
    "ToolCall",
    "UnknownModel",
    "Variables",
    "ZenbatError",
    "compare",
    "count",
    "counter",
    "endpoints",
    "explain",
    "fit",
    "hookimpl",
    "prompt_text",
    "split",
    "to_json",
]
