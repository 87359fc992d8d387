"""Each example learns in a short run. docs/tasks.md has the results of the full runs."""

import http.server
import json
import re
import runpy
import shlex
import threading

import numpy as np
import pytest
import torch
from PIL import Image
from support import ROOT, basic_reply

import agents
from bjenv import solver


@pytest.fixture
def run_example(tmp_path, monkeypatch, capsys):
    """Return a function that runs an example in a temporary folder and returns its output."""

    def run(name, flags):
        monkeypatch.setattr("sys.argv", [name, *flags.split()])
        runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
        return capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    threads = torch.get_num_threads()
    yield run
    torch.set_num_threads(threads)


def number_after(label, output):
    return float(re.search(rf"{label} ([-+.\d]+)", output)[1])


def effects_of_removal():
    """Return how the exact edge changes when one card of each value leaves a full shoe."""
    full_shoe = np.array([24] * 9 + [96])
    edges = [solver.round_value("standard", full_shoe - card) for card in np.eye(10, dtype=int)]
    return np.array(edges) - solver.round_value("standard")


def test_textbook_learns_the_values_and_the_policy(run_example):
    output = run_example("textbook.py", "--episodes 50000 --seed 0")
    assert "exactly -0.2772" in output
    # The root mean square of the states' standard errors is about 0.08, so this allows 1.5 of them.
    assert number_after("off by", output) < 0.12
    # Other seeds give 184 to 194, as the two moves are nearly tied in some states.
    assert number_after("best move in", output) > 175
    assert Image.open("textbook.png").width > 1000


@pytest.mark.filterwarnings("ignore::agents.RulesMismatchWarning")
def test_ppo_learns_to_play_and_exports_its_actor(run_example, bjenv):
    output = run_example("ppo.py", "--updates 24 --luck-free --seed 0")
    # With a fresh shoe for every round, the regret is exact. It is 0.002 to 0.004 on other seeds.
    assert agents.evaluate("ppo-example.safetensors", "CSM", rounds=2).regret < 0.007
    # In percent. Other seeds give -0.8 to -0.7 ± 0.025, and random play gives -45.
    assert number_after("Sequential:", output) > -1.2
    command = shlex.split(output.split("Play with it: python play.py")[1])
    assert "ppo-example suggests" in bjenv("play", *command, "--cards", "10 6 2 10", keys="\n")


def test_counting_finds_a_count_and_its_agent_gives_hints(run_example, bjenv):
    output = run_example("counting.py", "--rounds 600000 --seed 0")
    tags = [float(tag) for tag in output.split("Tags, ace first: ")[1].split()[:10]]
    assert tags[9] < 0 < min(tags[2:6])
    assert np.corrcoef(tags, effects_of_removal())[0, 1] > 0.8
    # It plays, but does not yet raise. The error is 0.011, and basic strategy has -0.22.
    assert number_after("Counter:", output) > -0.35
    assert Image.open("counting.png").width > 500
    command = shlex.split(output.split("Play with it: python play.py")[1])
    assert "lstm suggests: stand" in bjenv("play", *command, "--cards", "10 6 9 10", keys="\n")
    with pytest.raises(SystemExit):  # it would replace the weights
        run_example("counting.py", "")


@pytest.mark.filterwarnings("ignore::agents.RulesMismatchWarning")
def test_stable_baselines_learns_to_play_and_exports_its_model(run_example):
    output = run_example("stable_baselines.py", "--steps 600000 --n-envs 256 --rounds 10000")
    assert re.search(r"MaskablePPO: SCORE.*hilo: SCORE", output, re.S)
    # With a fresh shoe for every round, the regret is exact. Random play has 0.4.
    assert agents.evaluate("maskable-ppo.safetensors", "CSM", rounds=2).regret < 0.008


def test_chat_model_scores_a_served_model_and_its_client_retries(run_example, monkeypatch):
    requests = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            requests.append(request)
            message = {"content": f"\x1b[2JThinking.\n**{basic_reply(request['messages'])}**"}
            self.send_response(503 if request is requests[0] else 200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [{"message": message}]}).encode())

        def log_message(self, *args):
            pass

    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            output = run_example("chat_model.py", f"m --url http://127.0.0.1:{server.server_port}")
        finally:
            server.shutdown()
    basic = agents.evaluate("basic", task="play", rounds=200_000)
    assert number_after("return", output) == round(basic.task_return, 4)
    assert "   11  Dh  Dh  Dh  Dh  Dh  Dh  Dh  Dh  Dh  H " in output
    assert "0.0% unreadable" in output
    assert "\x1b" not in output
    assert len({repr(each) for each in requests}) == len(requests) - 1 < 2000
