"""The names that a plugin of the app may use. Each is imported on first use, so a command loads no web stack."""

lazy from zenbat_app.cli.columns import print_columns
lazy from zenbat_app.cli.options import config_option, json_option, with_settings
lazy from zenbat_app.cli.spreadsheet import text_cell
lazy from zenbat_app.cli.terminal import printable
lazy from zenbat_app.hooks import Command, Extension, hookimpl
lazy from zenbat_app.http.app import create_app
lazy from zenbat_app.http.call import count_request
lazy from zenbat_app.http.config import GRACE_SECONDS, MAX_BODY_BYTES
lazy from zenbat_app.http.errors import AnthropicError, ApiError, ClientGone, OpenAIError, as_api_error, echo
lazy from zenbat_app.http.keys import Headers, invalid_key, presented_keys
lazy from zenbat_app.http.service import Service
lazy from zenbat_app.page import page_file

__all__ = [
    "GRACE_SECONDS",
    "MAX_BODY_BYTES",
    "AnthropicError",
    "ApiError",
    "ClientGone",
    "Command",
    "Extension",
    "Headers",
    "OpenAIError",
    "Service",
    "as_api_error",
    "config_option",
    "count_request",
    "create_app",
    "echo",
    "hookimpl",
    "invalid_key",
    "json_option",
    "page_file",
    "presented_keys",
    "print_columns",
    "printable",
    "text_cell",
    "with_settings",
]
