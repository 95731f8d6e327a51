"""zenbat check"""

import json
import os
from collections import Counter as Tally
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import click

from zenbat_app.cli.options import json_option, with_settings
from zenbat_app.cli.plugins import discover_quietly
from zenbat_app.cli.terminal import printable
lazy from zenbat import Counter, Registry, Settings
lazy from zenbat.testing import Finding, check, counter_for
lazy from zenbat.testing.comparison import FAULTS, compare, describe, our_answer, smallest, summary
lazy from zenbat.testing.generator import cases
lazy from zenbat_app.cli.engine import KEY_VARIABLE, Engine

# Shrinking one difference takes about a hundred requests.
_DIFFERENCES_SHOWN = 3


@click.command("check")
@click.argument("models", nargs=-1, metavar="[MODEL]...")
@click.option("--against", metavar="URL", help="Compare with this serving engine.  [its key: ZENBAT_ENGINE_KEY]")
@click.option("--engine-model", metavar="NAME", help="The engine's name for the model, if it is not the id.")
@click.option("--requests", type=click.IntRange(1), default=300, show_default=True, help="How many to compare.")
@click.option("--seed", default=0, show_default=True, help="Another seed gives other requests.")
@json_option
@with_settings
def command(
    settings: Settings,
    models: tuple[str, ...],
    against: str | None,
    engine_model: str | None,
    requests: int,
    seed: int,
    as_json: bool,
) -> int:
    """Run the conformance scenarios on models, by default on all of them.

    The exit status is 1 if a model fails, is unavailable or differs from the engine other than by the hosted rules.
    """
    if engine_model and (against is None or len(models) != 1):
        raise click.UsageError("--engine-model needs --against and exactly one MODEL")
    registry = discover_quietly(settings)
    for problem in registry.problems:
        click.echo(f"warning: {printable(problem)}", err=True)
    results = []
    with ExitStack() as stack:
        engine = None
        if against is not None:
            engine = stack.enter_context(closing(Engine(against, os.environ.get(KEY_VARIABLE))))
        for counter, name in _chosen(registry, models, engine):
            results.append(result := _check(counter, needs_template=engine is not None))
            if engine and not result["unavailable"]:
                result["engine"] = _compare(counter, settings, engine, engine_model or name, requests, seed)
                result["ok"] &= "same" in result["engine"]["outcomes"] and not result["engine"]["differences"]
            if not as_json:
                click.echo("\n".join(map(printable, _lines(result))))
    # With no model named, the whole installation is in question.
    ok = all(result["ok"] for result in results) and bool(models or not registry.problems)
    if as_json:
        click.echo(json.dumps({"ok": ok, "models": results, "problems": registry.problems}))
    return 0 if ok else 1


def _chosen(registry: Registry, models: tuple[str, ...], engine: Engine | None) -> list[tuple[Counter, str]]:
    """Each model, with the name that an engine is likely to know it by."""
    if models:
        return [(counter, counter.model.id) for counter in dict.fromkeys(map(registry.counter, models))]
    if engine is None:
        return [(registry.counter(model.id), model.id) for model in registry if model.tokenizer]
    served = engine.model_names()
    if known := [(registry.counter(name), name) for name in served if name in registry]:
        return known
    raise click.ClickException(
        f"the engine's models ({', '.join(served[:5])}) have no id of ours; give a MODEL and --engine-model"
    )


def _check(counter: Counter, *, needs_template: bool) -> dict[str, Any]:
    if counter.model.tokenizer is None or (needs_template and counter.model.template is None):
        lacks = "chat template" if counter.model.tokenizer else "tokenizer"
        raise click.ClickException(f"{counter.model.id} has no {lacks}, so there is nothing to compare or check")
    report = check(counter)
    return {
        "model": report.model,
        "ok": report.ok,
        "checked": report.checked,
        "unavailable": report.unavailable,
        "failures": by_message(report.failures),
        "notes": by_message(report.notes),
    }


def _compare(counter: Counter, settings: Settings, engine: Engine, name: str, number: int, seed: int) -> dict[str, Any]:
    model, without_rules = counter.model, None
    if model.rules:
        without_rules = partial(
            our_answer, counter_for(replace(model, rules=None), Settings(model_dir=settings.model_dir))
        )
    ask, formats = engine.connect(name)
    judge = partial(compare, ours=partial(our_answer, counter), engine=ask, without_rules=without_rules)
    results = list(map(judge, islice(cases(seed, formats, images=model.images is not None), number)))
    faults = [result for result in results if result.outcome in FAULTS]
    shown = [smallest(fault, judge) for fault in faults[:_DIFFERENCES_SHOWN]]
    return {
        "formats": formats,
        "summary": summary(results),
        "outcomes": Tally(result.outcome for result in results),
        "differences": [
            {"outcome": found.outcome, **found.case._asdict(), "answers": describe(found, counter)} for found in shown
        ],
    }


def by_message(findings: list[Finding]) -> list[dict[str, Any]]:
    """One fault shows in many scenarios."""
    scenarios = defaultdict(list)
    for finding in findings:
        scenarios[finding.message].append(finding.scenario)
    return [{"message": message, "scenarios": names} for message, names in scenarios.items()]


def finding_line(label: str, finding: dict[str, Any]) -> str:
    names = finding["scenarios"]
    more = f" and {len(names) - 3} more" if len(names) > 3 else ""
    return f"  {label}: {finding['message']} [{', '.join(names[:3])}{more}]"


def _lines(result: dict[str, Any]) -> Iterator[str]:
    if result["unavailable"]:
        yield f"{result['model']}: UNAVAILABLE"
        yield f"  {result['unavailable']}"
        return
    yield f"{result['model']}: {'ok' if result['ok'] else 'FAILED'} ({result['checked']} scenarios)"
    for label, key in (("failure", "failures"), ("note", "notes")):
        yield from (finding_line(label, finding) for finding in result[key])
    if engine := result.get("engine"):
        yield f"  Compared in {', '.join(engine['formats'])}: {engine['summary']}"
        for found in engine["differences"]:
            yield f"  {found['outcome'].capitalize()}, in {found['format']}:"
            yield from (f"    {line}" for line in (json.dumps(found["body"], ensure_ascii=False), *found["answers"]))
