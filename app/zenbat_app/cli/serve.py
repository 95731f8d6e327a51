"""zenbat serve"""

import json
import logging.config
import secrets
import shlex
import sys
from pathlib import Path

import click

from zenbat import ModelUnavailable, Registry, Settings
from zenbat_app.cli.logs import log_config
from zenbat_app.cli.options import with_settings
from zenbat_app.cli.workers import listen, run_workers
from zenbat_app.hooks import Plugins
from zenbat_app.http.config import LogFormat, ServerConfig
from zenbat_app.http.keys import configured_keys

ALL = "all"
STARTER = "SmolLM2-135M-Instruct"


@click.command("serve")
@click.option(
    "-m",
    "--model",
    "sources",
    multiple=True,
    metavar="SOURCE",
    help="Also serve this hub repository, folder or GGUF file, with SOURCE as its id. Repeatable.",
)
@click.option("--host", default="127.0.0.1", show_default=True, metavar="HOST", help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0 takes a free one.")
@click.option("--workers", type=click.IntRange(1), default=1, show_default=True, help="Each loads its own models.")
@click.option(
    "--keys-file",
    type=click.Path(dir_okay=False, path_type=Path),
    envvar="ZENBAT_API_KEYS_FILE",
    help="API keys, one a line, beside those in ZENBAT_API_KEYS.  [env: ZENBAT_API_KEYS_FILE]",
)
@click.option("--no-keys", is_flag=True, help="Let anyone who can reach the port count.")
@click.option(
    "--preload",
    multiple=True,
    is_flag=False,
    flag_value=ALL,
    metavar="[MODEL,...]",
    help="Load these models, or all, at the start. GET /ready says when that is done.",
)
@click.option(
    "--load-timeout",
    type=click.FloatRange(0, 3600, min_open=True),
    default=30,
    show_default=True,
    metavar="SECONDS",
    help="How long requests wait for a model's files before they get a 503.",
)
@click.option("--log-format", type=click.Choice(["json", "text"]), help="[default: text on a terminal, else json]")
@click.option("--access-log", is_flag=True, help="Log each request's route, model, status, size and time.")
@with_settings
def command(
    settings: Settings,
    sources: tuple[str, ...],
    host: str,
    port: int,
    workers: int,
    keys_file: Path | None,
    no_keys: bool,
    preload: tuple[str, ...],
    load_timeout: float,
    log_format: LogFormat | None,
    access_log: bool,
) -> None:
    """Serve counts over HTTP.

    Keys come from ZENBAT_API_KEYS (comma-separated) and --keys-file. With none set, one is made for this run.
    """
    keys = configured_keys(keys_file)
    if no_keys and keys:
        raise click.UsageError("--no-keys was given, but keys are set too; drop one or the other")
    plugins = Plugins()
    generated = None if keys or no_keys or plugins.issue_keys(settings) else f"zb-{secrets.token_urlsafe(24)}"
    log_format = log_format or ("text" if sys.stderr.isatty() else "json")
    logging.config.dictConfig(log_config(log_format))

    settings = settings.with_sources(sources)
    registry = Registry.discover(settings, on_demand=False)
    for source, cause in registry.unavailable.items():
        raise ModelUnavailable(f"{source}: {cause}")
    names = _split(",".join(preload))
    config = ServerConfig(
        settings,
        keys=None if no_keys else (generated,) if generated else keys,
        workers=workers,
        preload=tuple(_countable(registry, name) for name in names if name != ALL),
        preload_all=ALL in names,
        load_timeout=load_timeout,
        log_format=log_format,
        access_log=access_log,
    )
    listener = listen(host, port)
    plugins.prepare(settings)
    address, port, *_ = listener.getsockname()
    shown = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
    url = f"http://[{shown}]:{port}" if ":" in shown else f"http://{shown}:{port}"
    model_id = next(iter(config.preload), STARTER if STARTER in registry else "MODEL")
    run_workers(config, listener, lambda: click.echo(_banner(url, generated, no_keys, model_id)))


def _split(text: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, text.split(","))))


def _countable(registry: Registry, name: str) -> str:
    model = registry.resolve(name)
    if model.tokenizer is None:
        raise click.ClickException(f"--preload: {model.id} has no tokenizer")
    return model.id


def _banner(url: str, generated: str | None, no_keys: bool, model_id: str) -> str:
    """A key that the operator set is never printed."""
    body = shlex.quote(json.dumps({"model": model_id, "text": "Hello, world"}))
    key_header = "" if no_keys else f' -H "Authorization: Bearer {generated or "$KEY"}"'
    # A browser does not send the fragment, so the key reaches no log.
    link = f"{url}/#key={generated}" if generated else f"{url}/"
    lines = [
        f"zenbat is listening on {url}",
        *(["No key was set, so this run has its own. Set ZENBAT_API_KEYS to keep one."] if generated else []),
        *(["It asks for no key: anyone who can reach it may count."] if no_keys else []),
        "",
        f'  curl {url}/v1/tokenize{key_header} -H "Content-Type: application/json" -d {body}',
        "",
        f"In a browser: {link}",
    ]
    return "\n".join(lines)
