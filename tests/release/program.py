"""A user's program that follows the docs of release e0716ec.

Each part returns what it saw, which must not depend on the cards that a seed deals. Run with that
release installed, `python tests/release/program.py` wrote its answers to `e0716ec/answers.json`.
"""

import contextlib
import dataclasses
import importlib
import inspect
import io
import json
import os
import tempfile
import warnings
from pathlib import Path

import gymnasium as gym
import numpy as np
from sb3_contrib import MaskablePPO

import agents
import bjenv
from bjapp.cli import main
from bjenv import multiseat, solver, wrappers
from bjenv.sb3 import BlackjackVecEnv, StandardizedFeatures

RELEASES = Path(__file__).resolve().parent
MODULES = ("bjenv", "bjenv.solver", "bjenv.wrappers", "bjenv.multiseat", "bjenv.sb3", "agents")
ENV = "bjenv/Blackjack-v1"
RICH = [3, 2, 2, 2, 2, 2, 4, 4, 4, 16]  # these unseen cards fit any shoe
SHORT = {"rounds": 2000, "regret_shoes": 0}


def run(*words):
    with contextlib.redirect_stdout(io.StringIO()) as out:
        assert main([str(word) for word in words]) == 0
    return out.getvalue()


def cells(agent, *rules, **options):
    chart = agents.chart(agent, *rules, **options)
    sections = (chart.hard, chart.soft, chart.pairs)
    return [" ".join(row) for section in sections for row in section.values()]


def names():
    """The public names, and the place of each parameter that a function takes by position."""

    def places(thing):
        parameters = inspect.signature(thing).parameters if inspect.isfunction(thing) else {}
        return {
            name: place if p.kind == p.POSITIONAL_OR_KEYWORD else "keyword"
            for place, (name, p) in enumerate(parameters.items())
            if p.kind != p.VAR_KEYWORD and name != "tuning"  # CHANGELOG.md has the upgrade step
        }

    modules = {name: importlib.import_module(name) for name in MODULES}
    return {
        name: {public: places(getattr(module, public)) for public in module.__all__}
        for name, module in modules.items()
    } | {"constants": [bjenv.PHASES, bjenv.OBSERVATION_NAMES, agents.NAMES]}


def envs():
    def split_eights(env):
        steps = [env.reset(seed=0, options={"cards": "8 6 8 10 3 10 9 10"})]
        steps += [env.step(action) for action in (7, 3, 2, 0)]
        return [
            [{k: v for k, v in enumerate(observation.tolist()) if v}, *rest, info["phase"]]
            for observation, *rest, info in steps
        ]

    options = {"rules": "2D H17", "bets": [5, 10], "count": "zen", "show_rules": True}
    money = {"episode": "bankroll", "bankroll": 50, "max_rounds": 1, "risk_aversion": 0.01}
    made = {task: gym.make(f"bjenv/{task}-v0") for task in ("Play", "Bet", "Memory", "Bankroll")}
    made["options"] = gym.make(ENV, **options, **money, observe="count", strict=True)
    made["class"] = bjenv.BlackjackEnv("vegas", [2], "hand", version=1)
    seen = {name: split_eights(env) for name, env in made.items()}

    vector = gym.make_vec("bjenv/Transfer-v0", 4, split="test", autoreset_mode="SameStep")
    vector.reset(seed=0)
    seen["vector"] = {key: True for key in vector.step(np.full(4, 7))[4] if "final" not in key}
    table = multiseat.env(seats=2, version=1)
    table.reset(seed=0)
    seen["seats"] = [table.agents, sorted(table.last()[0]), sorted(table.last()[4])]
    tabular = wrappers.Tabular(gym.make(ENV, rules="simple"))
    seen["tabular"] = tabular.reset(seed=0, options={"cards": "10 9 6 10"})[0]
    seen["textbook"] = gym.make("bjenv/Textbook-v0").unwrapped.P[20, 10, 0][0]
    return seen


def rules_and_solver():
    table = bjenv.Table("vegas", ["Ana", "Ben"], bankroll=100, cards="10 9 6 10 2 10 K 8")
    table.bet(10, seat=0)
    table.bet(20, seat=1)
    table.deal()
    table.play("stand")
    table.play("double")
    shorthand = ("2d, enhc, es10", "SD S17 NDAS D10 NS SP2 6:5", "8 decks OBO 1.5 decks cut off")
    return {
        "chips": [int(player.chips) for player in table.players],
        "rules": [dataclasses.asdict(bjenv.Rules.of(r)) for r in (*bjenv.PRESETS, *shorthand)],
        "moves": dict(solver.action_values("vegas", [8, 8], 10)),
        "round": solver.round_value("standard"),
        "insurance": solver.insurance_value("standard", RICH),
        "dealer": dict(solver.dealer_totals("standard", 6)),
    }


def like_the_dealer(observation, mask):
    if not mask[bjenv.Action.HIT]:
        return mask.nonzero()[0][-1]
    return "hit" if round(21 * observation[22]) < 17 else "stand"


def evaluations():
    mine, basic = agents.evaluate([like_the_dealer, "basic"], "CSM", 2000, bets=[1], regret_shoes=1)
    ruin = agents.evaluate("hilo", **SHORT, episode="bankroll", bankroll=20, max_rounds=100)
    trip = agents.evaluate("advisor", **SHORT, others=2, trip_rounds=100, raw=True, workers=1)
    return {
        "regrets": [mine.regret, basic.regret],
        "episodes": len(ruin.final_chips),
        "fields": dict.fromkeys(trip.to_dict(risk=0.05), True),
        "task": agents.evaluate("basic", **SHORT, task="bjenv/Play-v0").task,
        "charts": {name: cells(name, "vegas", true_count=3) for name in ("advisor", "hilo")},
        "index play": dataclasses.asdict(agents.index_plays("hilo")[-1]),
    }


def training():
    rollout = agents.train("vegas", observe="count", count="zen", rounds=2000, bets=[1, 4], seed=3)
    envs = BlackjackVecEnv(8, version=1, rules="vegas", bets=[1, 2], luck_free=True)
    policy_kwargs = {"features_extractor_class": StandardizedFeatures}
    model = MaskablePPO("MlpPolicy", envs, n_steps=8, policy_kwargs=policy_kwargs).learn(64)
    exported = agents.load(agents.export(model, "mine.safetensors"))
    keys = ("model", "algorithm", "rules", "observe", "count", "bets")
    return {
        "headers": [{key: a.metadata[key] for key in keys} for a in (rollout.agent, exported)],
        "latest": agents.load("latest").path == rollout.path,
        "the model's bets": agents.evaluate(model, **SHORT).bets,
    }


def commands():
    short = ("--rounds", "2k", "--regret-shoes", 0, "--json")
    sweep = json.loads(run("evaluate", "basic", "--peek=yes,no", "--bets", "1,500", *short))
    run("plan", "--plays", 2, "--min-bet", 15, "--max-bet", 200, "--out", "mine.toml")
    (trip,) = json.loads(run("evaluate", "mine.toml", "--hours", 2, "--bankroll", 3000, *short))
    table = ("--rules", "vegas", "--decks", 2, "--blackjack-pays", "6:5", "--peek", "no")
    return {
        "sweep": [{key: result[key] for key in ("rules", "bets", "rounds")} for result in sweep],
        "trip": dict.fromkeys(trip, True),
        "advise": json.loads(run("advise", "--hand", "A,7", "--up", 9, "--json")),
        "chart": json.loads(run("chart", *table, "--no-double-after-split", "--json"))["soft"],
    }


def stored_agents():
    """How each stored weights file, strategy file and chart plays and bets."""
    seen = {}
    for pattern in ("*/*.safetensors", "*/plan.toml", "*/*strategy.toml", "*/chart.csv", "*/*.tsv"):
        for path in sorted(RELEASES.glob(pattern)):
            with warnings.catch_warnings(action="ignore"):  # a chart may leave out rows
                agent = agents.load(path)
            own = {"rules": str(agent.rules), "bets": agent.bets}
            if "memory" in path.name:
                env = gym.make("bjenv/Memory-v0")
                first, _ = env.reset(options={"cards": "10 9 6"})
                own["actions"] = [int(agent.predict(each)[0]) for each in (first, env.step(7)[0])]
            else:
                bet = agent.advise_bet(RICH)
                own["bet"] = [bet.bet, bet.spots, bet.edge, agent.advise_insurance(RICH).action]
                own["values"] = dict(agent.advise("9 7", 10).values)
                own["chart"] = "|".join(cells(agent, true_count=4))
            seen[f"{path.parent.name}/{path.name}"] = own
    return seen


def stored_rules():
    paths = sorted(RELEASES.glob("*/*rules.toml"))
    return [json.loads(run("chart", "--rules", path, "--json"))["rules"] for path in paths]


PARTS = [
    names,
    envs,
    rules_and_solver,
    evaluations,
    training,
    commands,
    stored_agents,
    stored_rules,
]

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.environ["BJENV_HOME"] = folder
        lines = [f"{json.dumps(part.__name__)}: {json.dumps(part())}" for part in PARTS]
    (RELEASES / "e0716ec" / "answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
