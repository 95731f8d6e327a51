"""Records a sample of the engine's answers, which tests/models/test_recorded.py replays without vLLM."""

import json
from contextlib import closing
from datetime import date
from itertools import islice

from parity.servers import Server
from parity.targets import WORK, Target
from zenbat.testing.comparison import checksum

SAMPLE = WORK.parent / "tests/data/engine.jsonl"
_REQUESTS = 120


def record(target: Target, seed: int) -> None:
    """The first line has each model's day, which some prompts hold. Each other line is a request with its answers."""
    days, *lines = map(json.loads, SAMPLE.read_text().splitlines()) if SAMPLE.exists() else [{}]
    answers = {json.dumps([line["format"], line["body"]]): line["answers"] for line in lines}
    for known in answers.values():
        known.pop(target.repo, None)
    with closing(Server(target)) as server:
        for case in islice(target.cases(seed), _REQUESTS):
            tokens, ids, refusal, _ = server.ask(case)
            # The number of tokens and a checksum of their ids, or the start of the refusal.
            answer = refusal[:100] if refusal else [tokens, checksum(ids)]
            answers.setdefault(json.dumps(case), {})[target.repo] = answer
    lines = [dict(zip(("format", "body"), json.loads(key), strict=True), answers=a) for key, a in answers.items() if a]
    days[target.repo] = str(date.today())
    SAMPLE.write_text("".join(json.dumps(line, separators=(",", ":")) + "\n" for line in [days, *lines]))
