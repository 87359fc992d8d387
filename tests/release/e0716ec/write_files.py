"""Wrote the files in this folder. It was run once, with release e0716ec installed."""

import base64
import contextlib
import json
import lzma
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import torch
from websockets.sync.client import connect

import agents
from agents.training import multi_rule

FILES = Path(__file__).resolve().parent
SMALL = {"net_arch": [8], "n_envs": 8, "learning_rate": [0.01, 0.0]}
TABLE = {"rules": "1D H17 LS", "count": "zen", "bets": [2, 10]}
RUNS = {
    "rollout": TABLE,
    "ppo": TABLE | {"algo": "ppo", "hyperparameters": SMALL | {"critic_layers": [4]}},
    "dqn": TABLE | {"algo": "dqn", "tuning": SMALL | {"memory": 64, "exploration": [0.4, 0.2]}},
    "bankroll": {"algo": "ppo", "task": "bankroll", "tuning": SMALL | {"critic_layers": [4]}},
    "any-table": {"rules": "any", "observe": "count", "rounds": 300_000},
}


def run(*words, keys=""):
    command = [sys.executable, "-m", "bjapp", *map(str, words)]
    return subprocess.run(command, input=keys, stdout=subprocess.PIPE, text=True, check=True).stdout


def write_text_files():
    Path("rules.toml").write_text('version = 1\npreset = "vegas"\ndecks = 2\npenetration = "65%"\n')
    limits = ("--min-bet", 15, "--max-bet", 200, "--sit-out")
    run("plan", "--rules", "2D H17 LS", "--count", "zen", *limits, "--out", "plan.toml")
    run("chart", "hilo", "--rules", "vegas", "--out", "chart.csv")


def write_weights():
    def interrupt(stage, done, total):
        if done > 0.9 * total:
            raise KeyboardInterrupt

    # No option sets the size of the multi-rule network.
    tiny = dict.fromkeys(multi_rule._PART_CONFIGS, multi_rule._PartConfig(4, 2, 20))
    with mock.patch.dict(multi_rule._PART_CONFIGS, tiny):
        for name, options in RUNS.items():
            options = {"rounds": 6000, "seed": 5, "out": f"{name}.safetensors"} | options
            agents.train(**options)
            with contextlib.suppress(agents.TrainingInterrupted):
                agents.train(**options, progress=interrupt)
    for task in ("memory", "transfer"):
        out = f"{task}.safetensors"
        agents.train(algo="ppo", task=task, rounds=2000, hyperparameters=SMALL, out=out)
    torch.manual_seed(0)
    network = torch.nn.Sequential(torch.nn.Linear(77, 8), torch.nn.ELU(0.5), torch.nn.Linear(8, 10))
    agents.export(network, "exported.safetensors", "vegas", [1, 2, 5], "zen", bankroll=50)


def play_on_the_page(page):
    state = {}

    def say(kind, **fields):
        time.sleep(0.1)  # the server limits the rate of messages
        if kind in ("bet", "move"):
            fields["step"] = state["table"]["step"]
        page.send(json.dumps({"type": kind, "id": (number := str(time.time())), **fields}))
        while state.get("handled") != number:
            state.update(json.loads(page.recv(timeout=120)))
            assert state["type"] != "refused", state["text"]

    say("name", name="Zoë")
    say("rules", preset="6D H17 DAS LS", changes={"decks": "4"})
    say("strategy", files={"plan.toml": base64.b64encode(Path("plan.toml").read_bytes()).decode()})
    for _ in range(8):
        say("bet", amount="15")
        while legal := state["you"]["legal"]:
            say("move", move=legal[0])
    while not state["you"]["legal"]:
        say("bet", amount="137")
    say("history")  # it is answered once the open stake has been saved


def write_saved_play():
    command = [sys.executable, "-m", "bjapp", "play", "--web", "--no-browser", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http://([^/\s]+)", server.stdout.readline())[1]
            cookie = {"Cookie": f"bjenv_browser={'a' * 32}"}
            with connect(f"ws://{address}/ws", additional_headers=cookie, proxy=None) as page:
                play_on_the_page(page)
                server.kill()  # this leaves the last round's stake open
        finally:
            server.kill()
    ana = ("--profile", "Ana", "--rules", "european", "--count", "ko", "--level", "perfect")
    run("play", *ana, "--rounds", 6, keys="\n" * 99)
    run("drill", "hard", "--profile", "Ana", "--questions", 6, keys="s\n" * 6)
    run("stats", "--out", "play.json")
    Path("stats.json").write_text(run("stats", "--json"), "utf-8")
    shutil.copy("home/play.sqlite3", ".")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.environ["BJENV_HOME"] = str(Path(folder, "home"))
        write_text_files()
        write_weights()
        write_saved_play()
        for path in Path().iterdir():
            if path.suffix in (".checkpoint", ".sqlite3") or path.name == "ppo.state":
                (FILES / f"{path}.xz").write_bytes(lzma.compress(path.read_bytes()))
            elif path.suffix in (".safetensors", ".toml", ".csv", ".json") or path.name in (
                "ppo.zip",
                "dqn.zip",
            ):
                shutil.copy(path, FILES)
