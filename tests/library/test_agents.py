"""The agent loops in examples/, on the official SDKs."""

import runpy
import sys
from pathlib import Path

import pytest

import zenbat


@pytest.mark.parametrize("name", ["openai_chat", "openai_responses", "anthropic"])
def test_an_agent_stays_inside_its_budget(name, bodies, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["agent", "toy", "Explain classes."])
    runpy.run_path(str(Path(__file__).parents[2] / f"examples/agent_{name}.py"))
    assert (capsys.readouterr().out, len(bodies)) == ("Done.\n", 21)
    for step, body in enumerate(bodies[1:], 1):
        assert 3800 <= zenbat.count("toy", body) <= 4000
        assert b"Explain classes." in body
        assert body.count(b'"call_%d"' % step) == 2
    assert b"characters cut" in bodies[-1]
    assert b'"call_1"' not in bodies[-1]
