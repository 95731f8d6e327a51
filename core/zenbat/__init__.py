"""Exact token counts for open-weight models. Importing this loads no tokenizer, template engine or web stack."""

from zenbat import endpoints
from zenbat.api import acount, compare, count, counter, explain, fit, split
from zenbat.checkpoints.gguf import GgufTemplate
from zenbat.checkpoints.transformers_tokenizer import TransformersTokenizer
from zenbat.conversation import (
    Conversation,
    Image,
    JsonObject,
    Message,
    Part,
    Prompt,
    Segment,
    ToolCall,
    Traits,
    Uncounted,
    kind_of,
    prompt_text,
)
from zenbat.counting import Count, Counter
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
from zenbat.files.sources import File, FileSource, HubRepo, LocalFolder, Paths
from zenbat.ids import check_model_id
from zenbat.images import ImageRule, ImageTokens, PythonImageRule
from zenbat.images.rules import CellBudget, PixelRange
from zenbat.limits import PromptBudget
from zenbat.plugin.checkpoint import Checkpoint, Claim
from zenbat.plugin.hooks import hookimpl
from zenbat.plugin.loading import Unavailable
from zenbat.plugin.model import Model
from zenbat.registry import Registry
from zenbat.settings import ModelSettings, Price, Settings
from zenbat.settings.tables import SettingsTable
from zenbat.templates import PythonTemplate, Renderer, Template
from zenbat.templates.jinja import JinjaTemplate, Variables
from zenbat.templates.json_text import COMPACT, to_json
from zenbat.tokenizers import GgufTokenizer, SentencePiece, TiktokenRanks, Tokenizer, TokenizerJson
from zenbat.tokenizers.encoder import AddedToken, Encoder
lazy from zenbat.requests import Format, parse_body

__all__ = [
    "COMPACT",
    "AddedToken",
    "CellBudget",
    "Checkpoint",
    "Claim",
    "Conversation",
    "Count",
    "Counter",
    "Encoder",
    "File",
    "FileSource",
    "Format",
    "FormatRefused",
    "GgufTemplate",
    "GgufTokenizer",
    "HubRepo",
    "Image",
    "ImageRule",
    "ImageTokens",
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
    "ModelSettings",
    "ModelUnavailable",
    "Part",
    "Paths",
    "PixelRange",
    "Price",
    "Prompt",
    "PromptBudget",
    "PythonImageRule",
    "PythonTemplate",
    "Registry",
    "Renderer",
    "Segment",
    "SentencePiece",
    "Settings",
    "SettingsTable",
    "Template",
    "TiktokenRanks",
    "Tokenizer",
    "TokenizerJson",
    "ToolCall",
    "Traits",
    "TransformersTokenizer",
    "Unavailable",
    "Uncounted",
    "UnknownModel",
    "Variables",
    "ZenbatError",
    "acount",
    "check_model_id",
    "compare",
    "count",
    "counter",
    "endpoints",
    "explain",
    "fit",
    "hookimpl",
    "kind_of",
    "parse_body",
    "prompt_text",
    "split",
    "to_json",
]
