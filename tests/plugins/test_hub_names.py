"""Models by their hub names, through the command, against a hub on loopback."""

import json
import shutil
import socket
import subprocess
import sys
from os import environ

import pytest

from support.checkpoints import HI, TURNS, checkpoint
from support.command import zenbat
from support.mock_hub import TOKEN, mock_hub

# The start token and "<user>hi".
TOKENS = "9\n"
FILES = {
    "tokenizer_config.json": {"bos_token": "<start>"},
    "chat_template.jinja": "{{ bos_token }}" + TURNS,
    "config.json": {"max_position_embeddings": 64},
    "model.safetensors": "weights",
    "modeling.py": "raise SystemExit",
}


@pytest.fixture
def hub(tmp_path):
    with mock_hub() as hub:
        hub.publish("org/tiny", checkpoint(tmp_path / "published", FILES))
        hub.env = {"HF_ENDPOINT": hub.url, "HF_HOME": str(tmp_path / "home"), "HF_HUB_CACHE": str(tmp_path / "cache")}
        hub.env |= {"HF_HUB_OFFLINE": "0", "HF_TOKEN": "", "NO_PROXY": "127.0.0.1"}
        yield hub


@pytest.fixture
def count(hub, tmp_path):
    def run(name, **env):
        return zenbat("count", "-m", name, "--chat", input=json.dumps(HI), env=hub.env | env, cwd=tmp_path)

    return run


def download(hub, *names):
    script = f"import huggingface_hub\nfor name in {names}: huggingface_hub.hf_hub_download('org/tiny', name)"
    subprocess.run([sys.executable, "-c", script], env=environ | hub.env, check=True, capture_output=True)


def failure(result):
    assert (result.returncode, result.stdout) == (1, "")
    return result.stderr.splitlines()[-1]


def test_a_second_use_needs_no_network_and_no_weights_are_fetched(hub, count):
    assert count("org/tiny").stdout == TOKENS
    assert not any("safetensors" in path or ".py" in path for path in hub.requests)
    hub.requests.clear()
    assert (count("hosted_vllm/org/tiny[1m]").stdout, hub.requests) == (TOKENS, [])


def test_a_revision_and_a_pull_that_moves_to_the_new_commit(hub, count, tmp_path):
    assert count("org/tiny").stdout == TOKENS
    longer = checkpoint(tmp_path / "longer", {"chat_template.jinja": "12345" + TURNS})
    hub.publish("org/tiny", longer, "v2")
    hub.publish("org/tiny", longer)
    assert (count("org/tiny@v2").stdout, count("org/tiny").stdout) == ("13\n", TOKENS)
    assert zenbat("pull", "org/tiny", env=hub.env).returncode == 0
    assert count("org/tiny").stdout == "13\n"


def test_a_pulled_folder_counts_with_no_network_and_no_cache(hub, count, tmp_path):
    assert zenbat("pull", "org/tiny", "--model-dir", tmp_path / "models", env=hub.env).returncode == 0
    shutil.rmtree(tmp_path / "cache")
    hub.requests.clear()
    assert (count("Org/Tiny", ZENBAT_MODEL_DIR=str(tmp_path / "models")).stdout, hub.requests) == (TOKENS, [])


def test_a_gated_repository(hub, count):
    hub.gated.add("org/tiny")
    message = failure(count("org/tiny"))
    assert all(words in message for words in ("is gated", f"{hub.url}/org/tiny", "HF_TOKEN"))
    assert count("org/tiny", HF_TOKEN=TOKEN).stdout == TOKENS


@pytest.mark.parametrize("name", ["org/none", "org/tiny@none"])
def test_a_missing_repository_or_revision(count, name):
    message = failure(count(name))
    assert all(words in message for words in (f"unknown model: {name}", "no such repository", "HF_TOKEN"))


def test_a_moved_repository(hub, count):
    hub.moved["old/name"] = "org/tiny"
    assert count("old/name").stdout == TOKENS
    assert count("old/name", HF_HUB_OFFLINE="1").stdout == TOKENS


def test_a_cut_download_gives_no_count_and_heals(hub, count):
    hub.cut.add("tokenizer_config.json")
    assert "cannot download tokenizer_config.json" in failure(count("org/tiny"))
    assert "unavailable" in failure(count("org/tiny", HF_HUB_OFFLINE="1"))
    hub.cut.clear()
    assert count("org/tiny").stdout == TOKENS


def test_no_network(count):
    # Bound but not listening, so that the connection is refused.
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        message = failure(count("org/tiny", HF_ENDPOINT=f"http://127.0.0.1:{closed.getsockname()[1]}"))
    assert all(words in message for words in ("cannot ask the hub for org/tiny", "network", "ZENBAT_MODEL_DIR"))


def test_what_another_program_has_cached_serves_offline_once_it_is_whole(hub, count):
    download(hub, "tokenizer.json", "chat_template.jinja", "config.json")
    assert "cannot ask the hub" in failure(count("org/tiny", HF_HUB_OFFLINE="1"))
    download(hub, "tokenizer_config.json")
    assert count("org/tiny", HF_HUB_OFFLINE="1").stdout == TOKENS


def test_what_another_program_left_out_is_warned_of_and_fetched_once_the_hub_answers(hub, count, tmp_path):
    vision = {"config.json": {"model_type": "qwen2_vl"}, "preprocessor_config.json": {"patch_size": 14}}
    hub.publish("org/tiny", checkpoint(tmp_path / "two", FILES | vision))
    download(hub, "tokenizer.json", "chat_template.jinja", "config.json", "tokenizer_config.json")
    assert "only the cached files" in count("org/tiny", HF_HUB_OFFLINE="1").stderr
    assert count("org/tiny").stdout == TOKENS
    assert any(path.endswith("preprocessor_config.json") for path in hub.requests)


def test_a_wildcard_does_not_swallow_a_repository_of_openais(hub, count, tmp_path):
    hub.publish("openai/gpt-oss", tmp_path / "published")
    checkpoint(tmp_path / "ours")
    (tmp_path / "zenbat.toml").write_text("[aliases]\n'gpt-*' = 'ours'\n[models.ours]\nsource = 'ours'")
    counts = [count(name, ZENBAT_CONFIG="zenbat.toml").stdout for name in ("openai/gpt-oss", "openai/gpt-5")]
    assert counts == [TOKENS, "8\n"]


def test_a_table_for_a_repository_that_is_not_on_this_machine_is_reported(hub, count, tmp_path):
    checkpoint(tmp_path / "models/org/own")
    tables = "[models.'org/Tiny']\n[models.'org/Own']\n[models.'org/tniy']"
    (tmp_path / "zenbat.toml").write_text(f"model_dir = 'models'\n{tables}")
    assert zenbat("pull", "org/tiny", env=hub.env, cwd=tmp_path).returncode == 0
    hub.requests.clear()
    result = count("org/tiny", ZENBAT_CONFIG="zenbat.toml")
    warning = "warning: settings for an unknown model: org/tniy (if the name is right, run: zenbat pull org/tniy)\n"
    assert (result.stdout, result.stderr, hub.requests) == (TOKENS, warning, [])


def test_the_folder_that_an_error_names_for_a_revision_is_the_one_that_is_read(count, tmp_path):
    assert "put its files in org/tiny@v2 " in failure(count("org/tiny@v2", HF_HUB_OFFLINE="1"))
    checkpoint(tmp_path / "models/org/tiny@v2", FILES)
    assert count("org/tiny@v2", HF_HUB_OFFLINE="1", ZENBAT_MODEL_DIR="models").stdout == TOKENS
