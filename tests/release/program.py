"""A user's program, written against release a485a62. Never edit what it asks for.

Each part returns what it saw. `a485a62/answers.json` holds what that release answered, and
`python tests/release/program.py`, run there, wrote it.
"""

import contextlib
import dataclasses
import hashlib
import importlib
import inspect
import io
import json
import re
import tempfile
from pathlib import Path

import gymnasium as gym
import numpy as np

import agents
import bjenv
from bjapp.cli import main
from bjenv import multiseat, solver, wrappers

FILES = Path(__file__).with_name("a485a62")
MODULES = ("bjenv", "bjenv.solver", "bjenv.wrappers", "bjenv.multiseat", "bjenv.sb3", "agents")
COMMANDS = ("play", "train", "evaluate", "advise", "chart", "drill", "stats")
RICH = [12, 8, 8, 8, 8, 8, 12, 12, 12, 52]
TABLES = {
    "default": {},
    "vegas": {"rules": "vegas", "episode": "shoe", "count": "zen", "bets": (1, 5)},
    "european": {"rules": "european", "episode": "bankroll", "bankroll": 20, "max_rounds": 25},
    "deep": {"rules": {"decks": 1, "penetration": 0.95, "split_by": "rank"}, "observe": "count"},
    "pot": {"rules": "pot", "observe": "hand"},
}


def parameters(function):
    """Each one's place, if it may be given by position, and whether it may be left out."""
    return {
        name: {
            "place": place if p.kind <= p.POSITIONAL_OR_KEYWORD else "any",
            "required": p.default is p.empty,
        }
        for place, (name, p) in enumerate(inspect.signature(function).parameters.items())
        if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
    }


def offered(thing):
    if inspect.isfunction(thing):
        return parameters(thing)
    if not inspect.isclass(thing):
        return {}
    ours = [kind for kind in thing.__mro__ if kind.__module__.startswith(("bjenv", "agents"))]
    members = {name: getattr(thing, name) for kind in ours for name in vars(kind) if name[0] != "_"}
    # Agents come from `agents.load`, and an enum is built by its library.
    if not issubclass(thing, agents.Agent | bjenv.Action):
        members["()"] = thing.__init__
    return {name: offered(member) for name, member in members.items()}


def names():
    modules = {name: importlib.import_module(name) for name in MODULES}
    return {
        name: {public: offered(getattr(module, public)) for public in module.__all__}
        for name, module in modules.items()
    }


def run(*words):
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.suppress(SystemExit):
        assert main([str(word) for word in words]) == 0
    return out.getvalue()


def flags():
    return {
        command: dict.fromkeys(re.findall(r"^  (--[\w-]+)", run(command, "--help"), re.M), True)
        for command in COMMANDS
    }


def some_action(mask, turn):
    """Mostly legal, and free of any library's random numbers."""
    legal = np.flatnonzero(mask)
    return turn % len(mask) if turn % 23 == 0 else int(legal[turn * turn // 3 % len(legal)])


class Trajectory:
    """A digest of every step. The first ones stand in full, to show where a change begins."""

    def __init__(self):
        self.digest, self.first, self.won = hashlib.sha256(), [], 0.0

    def add(self, observation, reward, terminated, truncated, info):
        # An odd scale keeps the entries, which are small fractions, clear of rounding ties.
        entries = np.rint(np.asarray(observation, float) * 1009.7).astype(int).tolist()
        step = [float(reward), bool(terminated), bool(truncated), str(info["phase"])]
        step += [float(info["running_count"]), bool(info["illegal_action"])]
        self.digest.update(repr([entries, info["action_mask"].tolist(), step]).encode())
        self.first = [*self.first, " ".join(map(str, step))][:12]
        self.won += float(reward)

    def summary(self):
        return {"first": self.first, "won": self.won, "digest": self.digest.hexdigest()}


def single_env():
    seen = {}
    for name, options in TABLES.items():
        env, steps = gym.make("bjenv/Blackjack-v0", **options), Trajectory()
        info = env.reset(seed=7)[1]
        for turn in range(2000):
            result = env.step(some_action(info["action_mask"], turn))
            steps.add(*result)
            info = env.reset()[1] if result[2] or result[3] else result[4]
        seen[name] = steps.summary() | {"names": " ".join(env.unwrapped.observation_names)}
    return seen


def vector_env():
    envs, steps = gym.make_vec("bjenv/Blackjack-v0", 3, rules="vegas"), Trajectory()
    infos = envs.reset(seed=7)[1]
    for turn in range(500):
        *columns, infos = envs.step([some_action(mask, turn) for mask in infos["action_mask"]])
        for env in range(3):
            steps.add(*(column[env] for column in columns), {k: v[env] for k, v in infos.items()})
    return steps.summary()


def several_seats():
    seen = {}
    for name, options in TABLES.items():
        table, steps = multiseat.env(seats=4, **options), Trajectory()
        table.reset(seed=7)
        for turn in range(1500):
            if not table.agents:
                table.reset()
            view, reward, terminated, truncated, info = table.last()
            steps.add(view["observation"], reward, terminated, truncated, info)
            steps.digest.update(table.agent_selection.encode())
            table.step(None if terminated or truncated else some_action(view["action_mask"], turn))
        seen[name] = steps.summary()
    return seen


def tabular():
    env, seen = wrappers.Tabular(gym.make("bjenv/Blackjack-v0"), bet=2, true_counts=3), []
    for episode in range(20):
        state, _ = env.reset(seed=7 if episode == 0 else None)
        seen.append(str([state, *env.step(bjenv.Action.STAND)[:3]]))
    return seen


def table():
    game = bjenv.Table("vegas", ["Ana", "Ben"], bankroll=100, count="ko", seed=7)
    seen = []
    for _ in range(8):
        game.bet(10, seat=0)
        game.bet(5, seat=1)
        game.deal()
        while game.legal_moves:
            game.play(game.legal_moves[len(seen) % len(game.legal_moves)])
        hands = [game.dealer, *(hand for player in game.players for hand in player.hands)]
        shown = [f"{' '.join(map(str, h.cards))}: {h.label}, {h.outcome}" for h in hands]
        seen.append(f"{shown} {[str(p.chips) for p in game.players]} {game.shoe.running_count}")
    return seen


def rules_and_solver():
    return {
        name: {
            "rules": dataclasses.asdict(rules),
            "round": solver.round_value(name),
            "eights": solver.action_values(name, "8 8", 10),
            "soft": solver.action_values(rules, ["A", 7], "A", legal=["stand", "hit"]),
            "dealer": solver.dealer_totals(name, 10, peeked=True),
        }
        for name, rules in bjenv.PRESETS.items()
    } | {"insurance": solver.insurance_value("standard", RICH)}


def figures(result):
    return {"stdev": result.stdev, "bet": result.average_bet, "won": result.paths[0][-1]}


def named_agents():
    seen = {}
    for name in ("advisor", "advisor-hilo", "ppo", "basic", "hilo", "exact"):
        agent = agents.load(name, rules="standard", bets=range(1, 9))
        moves = [agent.advise([10, 6], 10, RICH), agent.advise_insurance(RICH)]
        seen[name] = [*(advice.action for advice in moves), agent.advise_bet(RICH).bet]
    for result in agents.evaluate(["basic", "hilo", "random"], rounds=20_000, regret_shoes=0):
        seen[f"{result.agent} played"] = figures(result)
    chart = agents.chart("hilo", true_count=2)
    return seen | {"chart": {str(total): " ".join(cells) for total, cells in chart.hard.items()}}


def weights_files():
    seen = {}
    for path in sorted(FILES.glob("*.safetensors")):
        agent = agents.load(path)
        own = {"bets": agent.metadata["bets"], "count": agent.metadata["count"]["tags"]}
        seen[path.stem] = {
            "metadata": agent.metadata,
            "values": dict(agent.advise("9 7", 10).values),
            "played": figures(agents.evaluate(path, rounds=2000, regret_shoes=0, **own)),
        }
    return seen


def commands():
    advice = run("advise", "--rules", FILES / "rules.toml", "--hand", "A,7", "--up", 9, "--json")
    chart = json.loads(run("chart", "basic", "--rules", "vegas", "--decks", 2, "--json"))
    words = ("--rounds", "5k", "--bets", "1,500", "--no-peek", "--regret-shoes", 0, "--seed", 3)
    (result,) = json.loads(run("evaluate", "basic", *words, "--json"))
    return {
        "advise": json.loads(advice),
        "chart": {"rules": chart["rules"], "soft": str(chart["soft"])},
        "evaluate": {name: result[name] for name in ("rounds", "stdev", "bets", "rules", "seed")},
        "evaluate's fields": dict.fromkeys(result, True),
    }


PARTS = [
    names,
    flags,
    single_env,
    vector_env,
    several_seats,
    tabular,
    table,
    rules_and_solver,
    named_agents,
    weights_files,
    commands,
]

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        lines = [f"{json.dumps(part.__name__)}: {json.dumps(part())}" for part in PARTS]
    (FILES / "answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
