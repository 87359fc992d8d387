"""Run once, at commit 5339737, in the folder above: `python -m 5339737.write_files`."""

import base64
import contextlib
import importlib
import json
import lzma
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

from websockets.sync.client import connect

import agents

program = importlib.import_module("5339737.program")

LOOSE_RULES = """# Saved by Notepad, as UTF-16
[ Rules ]
Version = 1
Preset: “Vegas”
DECKS = 2
Penetration = 0,7 decks cut off
blackjack pays = 6 to 5   # a poor table
Hit-Soft-17: No
'double_on' = ‘9 - 11’
Surrender = ES10
  peek=OFF
Original bets only : yes
"""
LOOSE_STRATEGY = r"""```toml
Version = 1
Rules: 6D H17 DAS LS
Count: Hi-Lo
True Count = Truncate   # toward zero
Deck Estimate = 1/2
chart = ".\pasted.tsv"
plays = [
  “16 vs. 9: Stand from 4”
  13 v 2 hit below −1
  'A8 against 5, double down at +1 or more', "TT v 5: split TC >= 5",
  "hard 14 v K: surrender 3+" "12 versus 3: stay if the true count is at least 2"
  9 v 2: double from 1 below 6
]
[Bets]
+4 = 2 × $100
-2 = sit out
2+ : $60
"-1" = 15
insurance = +3
```
"""
PASTED_CHART = """My chart (dealer hits soft 17)

Hard totals
\tA\t2\t3\t4\t5\t6\t7\t8\t9\t10
8-May\tH\tH\tH\tH\tH\tD\tH\tH\tH\tH
11\tH\tD\tD\tD\tD\tD\tD\tD\tD\tDh
16\tRh\tS\tS\tS\tS\tS\tH\tH\tH\tSu
17+\tRs\tS\tS\tS\tS\tS\tS\tS\tS\tStand
Soft totals
18\tS\tDs\tDs\tDs\tDs\tD/S\ts\ts\ts\tHit
Pairs
4,4\tN\tN\tN\tN\tY/N\tPh\tN\tN\tN\tN
T,T\tN\tN\tN\tN\tN\tY\tN\tN\tN\tN
S = stand, H = hit
"""


def write_text_files():
    Path("loose-rules.toml").write_text(LOOSE_RULES, "utf-16", newline="\r\n")
    Path("loose-strategy.toml").write_text(LOOSE_STRATEGY, "utf-8-sig", newline="\r\n")
    Path("pasted.tsv").write_text(PASTED_CHART, "utf-8")
    limits = ("--min-bet", 15, "--max-bet", 200, "--sit-out")
    program.run("plan", "--rules", "2D H17 LS", "--count", "zen", *limits, "--out", "plan.toml")
    program.run("chart", "hilo", "--rules", "vegas", "--out", "chart.csv")


def write_weights():
    def interrupt(stage, done, total):
        if done > 0.9 * total:
            raise KeyboardInterrupt

    for algo in ("rollout", "ppo", "dqn"):
        options = {"algo": algo, "rounds": 6000, "seed": 5, "tuning": program.TUNING.get(algo)}
        options |= {"count": "zen", "out": f"{algo}.safetensors"}
        agents.train("2D H17 ES10", **options)
        with contextlib.suppress(agents.TrainingInterrupted):
            agents.train("2D H17 ES10", **options, progress=interrupt)
    agents.export(program.network(), "exported.safetensors", "vegas", [1, 2, 5], "zen", bankroll=50)
    # No option sets the size of this network, so the learner's own table of sizes is replaced.
    learner = importlib.import_module("agents.training._any_table")
    with mock.patch.dict(learner._SIZES, dict.fromkeys(learner._SIZES, learner._Size(4, 1, 20))):
        agents.train("any", rounds=200_000, seed=5, out="any-table.safetensors")


def play_on_the_page(page):
    state = {}

    def say(kind, **fields):
        time.sleep(0.1)  # The server limits the rate of messages.
        if kind in ("bet", "move"):
            fields["step"] = state["table"]["step"]
        page.send(json.dumps({"type": kind, "id": (number := str(time.time())), **fields}))
        while state.get("handled") != number:
            state.update(json.loads(page.recv(timeout=120)))
            assert state["type"] != "refused", state["text"]

    names = ("loose-strategy.toml", "pasted.tsv")
    say("name", name="Zoë")
    say("rules", preset="6D H17 DAS LS", changes={"decks": "4"})
    say("strategy", files={n: base64.b64encode(Path(n).read_bytes()).decode() for n in names})
    say(
        "coaching",
        level=state["coaching"]["level"],
        hints="after",
        hide_count=False,
        beginner=False,
    )
    for _ in range(8):
        say("bet", amount="15")
        while legal := state["you"]["legal"]:
            say("move", move=legal[0])
    while not state["you"]["legal"]:
        say("bet", amount="137")
    say("history")  # It is answered once the open stake has been saved.


def write_saved_play():
    command = [sys.executable, "-m", "bjapp", "play", "--web", "--no-browser", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http://([^/\s]+)", server.stdout.readline())[1]
            cookie = {"Cookie": f"bjenv_browser={'a' * 32}"}
            with connect(f"ws://{address}/ws", additional_headers=cookie, proxy=None) as page:
                play_on_the_page(page)
                server.kill()  # This leaves the last round's stake open.
        finally:
            server.kill()
    ana = ("--profile", "Ana", "--rules", "european", "--count", "ko", "--level", "perfect")
    program.run_typing("\n" * 99, "play", *ana, "--rounds", 6)
    program.run_typing("s\n" * 6, "drill", "hard", "--profile", "Ana", "--questions", 6)
    program.run("stats", "--out", "play.json")
    Path("stats.json").write_text(program.run("stats", "--json"), "utf-8")
    shutil.copy("home/play.sqlite3", ".")


if __name__ == "__main__":
    with program.scratch():
        write_text_files()
        write_weights()
        write_saved_play()
        for path in Path().iterdir():
            if path.suffix in (".checkpoint", ".sqlite3") or path.name == "rollout.state":
                (program.FILES / f"{path}.xz").write_bytes(lzma.compress(path.read_bytes()))
            elif path.suffix in (".safetensors", ".toml", ".csv", ".tsv", ".json"):
                shutil.copy(path, program.FILES)
