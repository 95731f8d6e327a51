"""zenbat check"""

import json
import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Any

import click

from zenbat_app.cli.options import json_option, with_settings
from zenbat_app.cli.plugins import discover_quietly
from zenbat_app.cli.terminal import printable

if TYPE_CHECKING:
    from zenbat import Counter, Registry, Settings
    from zenbat.testing import Finding
    from zenbat_app.cli.engine import Engine


@click.command("check")
@click.argument("models", nargs=-1, metavar="[MODEL]...")
@click.option("--against", metavar="URL", help="Compare with this serving engine.  [its key: ZENBAT_ENGINE_KEY]")
@click.option("--engine-model", metavar="NAME", help="The engine's name for the model, if it is not the id.")
@json_option
@with_settings
def command(
    settings: Settings, models: tuple[str, ...], against: str | None, engine_model: str | None, as_json: bool
) -> int:
    """Run the conformance scenarios on models, by default on all of them.

    The exit status is 1 if a model fails, is unavailable or differs from the engine other than on purpose.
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
            from zenbat_app.cli.engine import KEY_VARIABLE, Engine

            engine = stack.enter_context(closing(Engine(against, os.environ.get(KEY_VARIABLE))))
        for counter, name in _chosen(registry, models, engine):
            results.append(_check(counter, engine, engine_model or name))
            if not as_json:
                click.echo("\n".join(map(printable, _lines(results[-1]))))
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


def _check(counter: Counter, engine: Engine | None, name: str) -> dict[str, Any]:
    from zenbat.testing import check

    if counter.model.tokenizer is None or (engine and counter.model.template is None):
        lacks = "chat template" if counter.model.tokenizer else "tokenizer"
        raise click.ClickException(f"{counter.model.id} has no {lacks}, so there is nothing to compare or check")
    report = check(counter)
    result = {
        "model": report.model,
        "ok": report.ok,
        "checked": report.checked,
        "unavailable": report.unavailable,
        "failures": by_message(report.failures),
        "notes": by_message(report.notes),
    }
    if engine and not report.unavailable and not any(f.message.startswith("crashes") for f in report.failures):
        compared = list(engine.compare(counter, name))
        unequal = [case._asdict() for case in compared if case.ours != case.engine]
        differs = [case for case in unequal if not case["on_purpose"]]
        on_purpose = [case for case in unequal if case["on_purpose"]]
        result["engine"] = {"agree": len(compared) - len(unequal), "differ": differs, "on_purpose": on_purpose}
        result["ok"] = report.ok and not differs
    return result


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
        yield f"  The engine agrees on {engine['agree']} scenarios."
        for title, key in (("Counts differ:", "differ"), ("Set apart, as our rules differ on purpose:", "on_purpose")):
            if engine[key]:
                yield f"  {title}"
                yield from map(_comparison, engine[key])


def _comparison(case: dict[str, Any]) -> str:
    ours = "refuses" if case["ours"] is None else case["ours"]
    theirs = case["engine_error"] or case["engine"]
    difference = "" if None in (case["ours"], case["engine"]) else f" ({case['engine'] - case['ours']:+})"
    rule = f"; {case['on_purpose']}" if case["on_purpose"] else ""
    return f"    {case['scenario']}: zenbat {ours}, engine {theirs}{difference}{rule}"
