"""vLLM's answers, as `make parity ARGS="models --record"` recorded them."""

import json
import shutil
from datetime import date
from importlib.resources import files
from pathlib import Path
from unittest.mock import Mock

import pytest

from support.reference import DATA, needs_data
from zenbat import Registry, Settings
from zenbat.testing.comparison import FAULTS, Answer, checksum, compare, our_answer
from zenbat.testing.generator import Case

DAYS, *RECORDED = map(json.loads, (Path(__file__).parents[1] / "data/engine.jsonl").read_text().splitlines())
ON_THE_HUB, MISTRAL = "HuggingFaceTB/SmolLM2-135M-Instruct", "mistralai/Mistral-Nemo-Instruct-2407"


@pytest.fixture
def counter(repo, tmp_path, monkeypatch):
    """Each model by its name alone, in a registry that does not outlive the test: together they are large."""
    monkeypatch.setattr("zenbat_models.gpt_oss.date", Mock(today=lambda: date.fromisoformat(DAYS[repo])))
    if repo == MISTRAL:
        # The library holds a copy of this model's file.
        (tmp_path / repo).mkdir(parents=True)
        shutil.copy(files("mistral_common") / "data/tekken_240718.json", tmp_path / repo / "tekken.json")
    model_dir = tmp_path if repo in (ON_THE_HUB, MISTRAL) else DATA / "models"
    return Registry.discover(Settings(model_dir=model_dir)).counter(repo)


@pytest.mark.parametrize(
    "repo", [pytest.param(repo, marks=() if repo in (ON_THE_HUB, MISTRAL) else needs_data) for repo in DAYS]
)
def test_prompts_are_the_engines(repo, counter):
    def checksummed(case):
        answer = our_answer(counter, case)
        return answer._replace(ids=answer.ids and [checksum(answer.ids)])

    results = []
    for line in RECORDED:
        if said := line["answers"].get(repo):
            engine = Answer(refusal=said) if isinstance(said, str) else Answer(said[0], said[1:])
            results.append(compare(Case(line["format"], line["body"]), checksummed, lambda _, engine=engine: engine))
    assert [result for result in results if result.outcome in FAULTS] == []
    assert sum(result.outcome == "same" for result in results) > len(results) / 2

    if DATA:
        for name, vector in json.loads((DATA / "vectors/engine/requests.json").read_text()).items():
            if repo in vector["tokens"]:
                tokens = our_answer(counter, Case(vector["format"], vector["body"])).tokens
                assert tokens == vector["tokens"][repo], name
