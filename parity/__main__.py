"""python -m parity"""

import json
import sys
from collections import Counter as Tally
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from fnmatch import fnmatch
from functools import partial
from itertools import islice
from typing import Any

import click

from parity import recording, servers
from parity.targets import MODELS, TEMPLATES, Target
from zenbat import ZenbatError
from zenbat.testing.comparison import FAULTS, compare, describe, our_answer, smallest, summary
from zenbat.testing.generator import FORMATS


@click.command()
@click.argument("patterns", nargs=-1, metavar="[NAME]...")
@click.option("-f", "--format", "formats", multiple=True, type=click.Choice(FORMATS), default=FORMATS)
@click.option("-n", "--number", type=click.IntRange(1), help="Requests for each.  [3000 a model, 300 a template]")
@click.option("-s", "--seed", default=0, show_default=True)
@click.option("-k", "--keep-going", is_flag=True, help="Go on after a difference, and group them by kind.")
@click.option("--shrink", default=12, show_default=True, help="With -k, how many differences to shrink for each.")
@click.option("--refusals", is_flag=True, help="List the engine's reasons for refusing.")
@click.option("--keep-engines", is_flag=True, help="Leave engines running. Later runs use them.")
@click.option("--stop-engines", is_flag=True, help="Only stop the engines that were left running.")
@click.option("--record", is_flag=True, help="Only record the engine's answers for the tests.")
def main(patterns: tuple[str, ...], stop_engines: bool, record: bool, **options: Any) -> None:
    """Compare token ids with vLLM's. A NAME is a model, `models`, `templates`, or a pattern: 'templates/Qwen*'."""
    targets = list(dict.fromkeys(target for pattern in patterns or ["*"] for target in _named(pattern)))
    failed = []
    for target in targets:
        if stop_engines:
            servers.stop(target)
        elif record:
            recording.record(target, options["seed"])
        elif not _agrees(target, **options):
            failed.append(target.name)
            if not options["keep_going"]:
                break
    if failed:
        sys.exit(f"Differences in: {' '.join(failed)}")


def _named(pattern: str) -> list[Target]:
    if pattern == "models":
        return list(MODELS)
    if found := [t for t in MODELS + TEMPLATES if fnmatch(t.name, pattern) or t.name.startswith(f"{pattern}/")]:
        return found
    names = ", ".join(target.name for target in MODELS)
    raise click.UsageError(f"no {pattern}; the models are {names}, and the templates are in ZENBAT_TEST_DATA")


def _agrees(target, formats, number, seed, keep_going, shrink, refusals, keep_engines) -> bool:
    with closing(servers.Server(target, keep=keep_engines)) as server:
        try:
            counter = target.counter()
            counter.load()
        except ZenbatError as error:
            click.echo(f"{target.name}: FAILED to load: {error}")
            return False
        judge, results = partial(compare, ours=partial(our_answer, counter), engine=server.ask), []
        for case in islice(target.cases(seed, formats), number or (300 if target.template else 3000)):
            results.append(judge(case))
            if results[-1].outcome in FAULTS and not keep_going:
                break
        click.echo(f"{target.name}: {summary(results)}")
        if refusals:
            reasons = Tally(
                (result.engine.refusal[:110], result.outcome) for result in results if result.engine.refusal
            )
            for (reason, outcome), times in reasons.most_common(20):
                click.echo(f"  {times:5} {outcome}: {reason}")
        faults = [result for result in results if result.outcome in FAULTS]
        kinds = defaultdict(list)
        for fault in faults[:shrink]:
            small = smallest(fault, judge)
            kinds[small.outcome, small.case.format, frozenset(_shape(small.case.body))].append(small)
        for same in sorted(kinds.values(), key=len, reverse=True):
            click.secho(f"  {len(same)} x {same[0].outcome}, in {same[0].case.format}:", bold=True)
            lines = [json.dumps(same[0].case.body, ensure_ascii=False), *describe(same[0], counter)]
            click.echo("\n".join(f"    {line}" for line in lines))
        return not faults


def _shape(node: Any) -> Iterator[str]:
    """The fields, roles and types that a request uses."""
    if isinstance(node, dict):
        for key, value in node.items():
            yield f"{key}={value}" if key in ("role", "type") else key
            yield from _shape(value)
    elif isinstance(node, list):
        for item in node:
            yield from _shape(item)


main(prog_name="python -m parity")
