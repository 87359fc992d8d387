"""A user's program, written against release 5339737. Never edit what it asks for.

Each part returns what it saw. `answers.json` holds what that release answered, and
`python -m 5339737.program`, run in the folder above with that release installed, wrote it.
"""

import contextlib
import dataclasses
import io
import json
import os
import re
import tempfile
import tomllib
import warnings
from pathlib import Path
from unittest import mock

import gymnasium as gym
import numpy as np
import program as first
import torch
from program import Trajectory, run, some_action
from sb3_contrib import MaskablePPO

import agents
import bjenv
from bjenv import multiseat, solver, wrappers
from bjenv.sb3 import BlackjackVecEnv

FILES = Path(__file__).resolve().parent
ENV = "bjenv/Blackjack-v1"
RICH = [6, 4, 4, 4, 4, 4, 6, 6, 6, 24]  # These unseen cards fit a shoe of two decks or more.
SWITCHES = (
    "hit-soft-17",
    "naturals",
    "double-after-split",
    "resplit-aces",
    "hit-split-aces",
    "peek",
    "insurance",
    "original-bets-only",
)
TABLES = {
    "default": {},
    "cards": {"rules": "2D H17", "observe": "cards", "episode": "shoe"},
    "cards of a deep shoe": {"rules": "1D 95%", "observe": "cards", "episode": "shoe"},
    "several rules": {"rules": ["vegas", "1D ES 6:5", {"peek": False}], "show_rules": True},
    "sitting out": {"bets": (0, 1, 5), "episode": "shoe", "count": "red-7", "observe": "count"},
    "bankroll": {"rules": "OBO ES10", "episode": "bankroll", "bankroll": 20, "max_rounds": 25},
}
SHORTHAND = (
    "6D H17 DAS LS RSA 75%",
    "2d, enhc, es10",
    "SD S17 NDAS NRSA NHSA D10 NS SP2 6:5",
    "DD HSA D9 ES SP3 1:1 CSM",
    "8 decks DOA OBO SP4 3:2 1.5 decks cut off",
    "european DA2 4.5/6",
    "double deck; no das; BJ 7 to 5; 26 cards left",
)
TUNING = {
    "ppo": {
        "layers": [8, 4],
        "tables": 8,
        "steps": 16,
        "batch": 32,
        "learning_rate": [0.01, 0.0],
        "exploration": [0.05, 0.01],
        "reward_scale": 0.5,
        "critic_layers": [4],
        "epochs": 2,
        "gae_lambda": 0.5,
        "clip_range": 0.1,
    },
    "dqn": {
        "layers": [8],
        "tables": 8,
        "steps": 4,
        "batch": 16,
        "learning_rate": [0.01, 0.0],
        "exploration": [0.4, 0.2],
        "reward_scale": 0.25,
        "memory": 64,
        "target_every": 8,
    },
}
AT = {name: place for place, name in enumerate(bjenv.OBSERVATION_NAMES)}
POLICY_SOURCE = """
def policy(observation, mask):
    if not mask[1]:
        return mask.nonzero()[0][-1]
    return "hit" if round(21 * observation[22]) < 15 else "stand"
"""


@contextlib.contextmanager
def scratch():
    """Work in an empty folder, which also holds the data folder."""
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        mock.patch.dict(os.environ, BJENV_HOME=str(Path(folder, "home"))),
    ):
        yield


def run_json(*words):
    return json.loads(run(*words, "--json"))


def run_typing(keys, *words):
    with mock.patch("sys.stdin", io.StringIO(keys)):
        return run(*words)


def changed(rules):
    """The rules that differ from the standard table's, as one line."""
    fields, usual = dataclasses.asdict(bjenv.Rules.of(rules)), dataclasses.asdict(bjenv.Rules())
    return " ".join(
        f"{name}={fields[name]}" for name in sorted(usual) if fields[name] != usual[name]
    )


def figures(result):
    fields = ("rounds", "mean", "stderr", "stdev", "flat_mean", "average_bet", "played_share")
    return {name: getattr(result, name) for name in (*fields, "illegal_actions")}


def cells(agent, *rules, **options):
    chart = agents.chart(agent, *rules, **options)
    return {
        section: {row: " ".join(moves) for row, moves in getattr(chart, section).items()}
        for section in ("hard", "soft", "pairs")
    }


def played(agent, *rules, **options):
    return figures(agents.evaluate(agent, *rules, rounds=2000, regret_shoes=0, **options))


def like_the_dealer(observation, mask):
    if not mask[bjenv.Action.HIT]:
        return mask.nonzero()[0][-1]
    return "hit" if round(21 * observation[AT["total"]]) < 17 else "stand"


def by_the_length(observation):
    """It hits to a total that depends on the observation's length, and ignores the mask."""
    return int(round(21 * observation[AT["total"]]) < 12 + len(observation) % 7)


class Stateless:
    def predict(self, observations, action_masks, deterministic):
        assert deterministic
        totals = np.rint(21 * observations[:, AT["total"]])
        return np.where(action_masks[:, 1], totals < 16, action_masks.argmax(axis=1))


class Counter:
    """It keeps the Hi-Lo count of the cards that it is shown, and bets by that."""

    def predict(self, observations, state=None, episode_start=None, action_masks=None):
        kept = np.where(episode_start | (observations[:, 64] > 0), 0, 0 if state is None else state)
        count = kept + observations[:, 55:60].sum(axis=1) - observations[:, [54, 63]].sum(axis=1)
        moves = Stateless().predict(observations, action_masks, True)
        return np.where(action_masks[:, 7], 7 + (count > 2), moves), count


def network():
    """Its weights come from a formula, and are exact in single precision."""
    nn = torch.nn
    between = [nn.LeakyReLU(0.25), nn.ELU(0.5), nn.GELU(), nn.SiLU(), nn.Mish(), nn.Tanh()]
    layers = [nn.Linear(67, 12)]
    for activation in between:
        layers += [activation, nn.Linear(12, 12)]
    model = nn.Sequential(*layers[:-1], nn.Dropout(), nn.Linear(12, 10), nn.Softmax(dim=1))
    for place, parameter in enumerate(model.parameters()):
        numbers = (torch.arange(parameter.numel()) + 7 * place) ** 3 % 251 - 125
        parameter.data = numbers.reshape(parameter.shape) / (128 if parameter.ndim > 1 else 1024)
    return model


def names():
    seen = first.names()
    seen["agents"]["Evaluation"]["()"].pop("_trips", None)  # This parameter is private.
    return seen


def constants():
    systems = bjenv.COUNTING_SYSTEMS
    return {
        "phases": bjenv.PHASES,
        "actions": {action.name: action.value for action in bjenv.Action},
        "observation": AT,
        "agents": dict.fromkeys(agents.NAMES, True),
        "counts": {name: [system.tags, system.pivot] for name, system in systems.items()},
    }


def flags():
    listed = re.findall(r"^  (--[\w-]+)", run("plan", "--help"), re.M)
    return first.flags() | {"plan": dict.fromkeys(listed, True)}


def switch_spellings():
    def value(name, spelling):
        """Each spelling is tried on a table that has the switch on, and one that has it off."""
        field, values = name.replace("-", "_"), []
        words = spelling.format(name=name, field=field, upper=name.upper()).split()
        for before in ("true", "false"):
            Path("rules.toml").write_text(f"decks = 1\npenetration = 0\n{field} = {before}")
            values.append(run_json("chart", "--rules", "rules.toml", *words)["rules"][field])
        return str(values)

    spellings = ["--{name}", "--no-{name}", "--{name} no", "--{name}=no", "--{name} yes"]
    spellings += ["--{name}=yes", "--{field}", "--no_{field}", "--{field}=no", "--{upper}"]
    spellings += ["--{name} --no-{name}", "--no-{name} --{name}"]
    answers = ("true", "false", "on", "off", "y", "n", "1", "0", "YES", "No")
    with scratch():
        return {name: {each: value(name, each) for each in spellings} for name in SWITCHES} | {
            "answers": {
                sign + word: value("peek", "--{name}" + sign + word)
                for word in answers
                for sign in " ="
            }
        }


def sweeps():
    lines = (
        "basic --hit-soft-17=yes,no",
        "basic --hit_soft_17=off,on --no-peek",
        "basic --peek --no-peek",
        "--hit-soft-17 basic",
        "--peek no basic",
        "basic --decks 1,2 --penetration 50%,75%",
        "basic --surrender early,early-10 --blackjack-pays 6:5",
    )
    short = ("--rounds", 300, "--regret-shoes", 0)
    return {
        line: [
            [result["agent"], changed(result["rules"]), result["mean"]]
            for result in run_json("evaluate", *line.split(), *short)
        ]
        for line in lines
    }


@scratch()
def hidden_flags():
    """The help leaves out the `--no-` flags, so they are used. `plan` and `training` do so too."""
    off = [f"--no-{name}" for name in SWITCHES]
    (result,) = run_json("evaluate", "basic", *off, "--rounds", 300, "--regret-shoes", 0)
    run_typing("q\n", "drill", *off, "--seed", 1)
    run_typing("10\n" + "s\n" * 9, "play", *off, "--rounds", 1)
    return {
        "advise": run_json("advise", *off, "--hand", "8,8", "--up", "A"),
        "chart": changed(run_json("chart", *off)["rules"]),
        "evaluate": changed(result["rules"]),
        "play and stats": [run_json("stats", *words)[0]["rounds"] for words in (off, off[:1])],
    }


def coaching_flags():
    """Opening screens are compared with each other, so their wording may change."""

    def screen_after(*starts):
        with scratch():
            for words in starts:
                run_typing("q\n", "play", "--hints", "before", *words)
            return run_typing("q\n", "play")

    usual = screen_after([])
    return {
        flag: {
            "is kept": screen_after([f"--{flag}"]) != usual,
            "is switched off": screen_after([f"--{flag}"], [f"--no-{flag}"]) == usual,
        }
        for flag in ("beginner", "hide-count", "hide_count")
    }


def walk(env, info, turns):
    for turn in range(turns):
        result = env.step(some_action(info["action_mask"], turn))
        yield result
        info = env.reset()[1] if result[2] or result[3] else result[4]


def summary(results):
    steps = Trajectory()
    for result in results:
        steps.add(*result)
    return steps.summary()


def single_env():
    seen = {}
    for name, options in TABLES.items():
        env = gym.make(ENV, **options)
        seen[name] = summary(walk(env, env.reset(seed=7)[1], 1500))
        seen[name]["names"] = " ".join(env.unwrapped.observation_names)
    env = gym.make(ENV, rules="vegas", luck_free=True)
    rewards = [float(result[1]) for result in walk(env, env.reset(seed=7)[1], 1000)]
    return seen | {"luck free": {"first": rewards[:20], "won": sum(rewards)}}


def reset_options():
    env, seen = gym.make(ENV, show_rules=True), {}
    for options in ({"cards": ["A", "6", "K"]}, {"rules": "2D H17", "cards": "8 10 8 7"}):
        seen[str(options)] = summary(walk(env, env.reset(seed=7, options=options)[1], 300))
        seen[str(options)]["rules"] = changed(env.unwrapped.rules)
    env.reset(seed=7)
    return seen | {"after a seed": changed(env.unwrapped.rules)}


def redealt():
    env, envs = gym.make(ENV), gym.make_vec(ENV, 3)
    table = multiseat.env(1, version=1)
    for each, bet in ((env, 7), (envs, [7] * 3), (table, 7)):
        each.reset(seed=0, options={"cards": "10 6 9 5 10"})
        each.step(bet)
    copies = [table.unwrapped.redealt(seed) for seed in range(20)]
    for copy in copies:
        copy.step(0)
    return {
        "single": [env.unwrapped.redealt(seed).step(0)[1] for seed in range(20)],
        "vector": [envs.unwrapped.redealt(seed).step([0] * 3)[1].tolist() for seed in range(8)],
        "seats": [copy.rewards["seat_0"] for copy in copies],
        "the original": env.step(0)[1],
    }


def vector_env():
    seen, keys = {}, ("action_mask", "phase", "running_count", "illegal_action")
    for name, options in {
        "next step": TABLES["cards"],
        "same step": TABLES["several rules"] | {"autoreset_mode": "SameStep"},
        "threads": TABLES["bankroll"] | {"autoreset_mode": "SameStep", "threads": 2},
        "step limit": TABLES["sitting out"] | {"max_episode_steps": 9},
    }.items():
        envs, steps = gym.make_vec(ENV, 3, **options), Trajectory()
        infos = envs.reset(seed=7)[1]
        for turn in range(300):
            *columns, infos = envs.step([some_action(mask, turn) for mask in infos["action_mask"]])
            for env in range(3):
                rest = [column[env] for column in columns]
                steps.add(*rest, {key: infos[key][env] for key in keys})
                if "final_obs" in infos and infos["_final_obs"][env]:
                    final = {key: infos["final_info"][key][env] for key in keys}
                    steps.add(infos["final_obs"][env], 0, *rest[2:], final)
        seen[name] = steps.summary() | {"rules": list(map(changed, envs.unwrapped.rules_by_env()))}
        envs.close()
    return seen


def stable_baselines_env():
    seen = {}
    for version in (0, 1):
        envs = BlackjackVecEnv(3, seed=7, threads=2, version=version, **TABLES["several rules"])
        envs.reset()
        steps = Trajectory()
        for turn in range(300):
            actions = np.array([some_action(mask, turn) for mask in envs.action_masks()])
            for observation, reward, done, info in zip(*envs.step(actions), strict=True):
                both = [*observation, *info.get("terminal_observation", ())]
                steps.add(both, reward, done, info["TimeLimit.truncated"], info)
        seen[version] = steps.summary() | {"rules": list(map(changed, envs.get_attr("rules")))}
    return seen


def several_seats():
    seen = {}
    for name in ("cards", "several rules", "sitting out", "bankroll"):
        table, steps = multiseat.env(seats=3, version=1, **TABLES[name]), Trajectory()
        table.reset(seed=7)
        for turn in range(800):
            if not table.agents:
                table.reset()
            view, reward, terminated, truncated, info = table.last()
            info = info | {"action_mask": view["action_mask"]}
            steps.add(view["observation"], reward, terminated, truncated, info)
            steps.digest.update(table.agent_selection.encode())
            table.step(None if terminated or truncated else some_action(view["action_mask"], turn))
        seen[name] = steps.summary()
    return seen


def textbook():
    seen = {}
    for name, options in {"usual": {}, "natural": {"natural": True, "sab": False}}.items():
        env, episodes = gym.make("bjenv/Textbook-v0", **options), []
        for episode in range(20):
            start = {"state": (13, 2, 1)} if episode % 5 == 4 else None
            state, ended = env.reset(seed=None if episode else 7, options=start)[0], False
            states = [state]
            while not ended:
                state, reward, ended, _, _ = env.step(int(state[0] < 17))
                states.append(state)
            episodes.append([" ".join(",".join(map(str, each)) for each in states), reward])
        game = env.unwrapped
        value = dict.fromkeys(game.P, 0.0)
        for _ in range(20):
            for state, actions in game.P.items():
                value[state] = max(
                    sum(
                        p * (won + (0 if ended else value[after])) for p, after, won, ended in moves
                    )
                    for moves in actions.values()
                )
        best = sum(p * value[state] for state, p in game.starts.items())
        seen[name] = {"episodes": episodes, "value": best, "natural": value[21, 10, 2]}
    return seen


def tabular_policies():
    simple = wrappers.Tabular(gym.make(ENV, rules="simple"))
    values = np.zeros((32, 11, 2, 2))
    values[:15, ..., 1] = 1
    counted = wrappers.Tabular(gym.make(ENV, rules="vegas"), bet=2, true_counts=3)
    return {
        "values": played(simple.policy(values)),
        "actions": played(simple.policy(values.argmax(axis=-1))),
        "mapping": played(simple.policy({(12, up, 0): 1 for up in range(1, 11)})),
        "function": played(counted.policy(lambda s: 3 if s[4] else int(s[0] < 19 - s[5]))),
    }


def watching():
    game, seen = bjenv.Table("2D ES OBO", ["Ana", "Ben"], bankroll=100, count="red-7", seed=7), []
    for number in range(12):
        if number % 3:
            game.watch(seat=number % 2)
        else:
            game.bet(10)
            game.deal()
        while game.legal_moves:
            game.play(game.legal_moves[-1])
        hands = [game.dealer, *(hand for player in game.players for hand in player.hands)]
        cards = " / ".join(" ".join(map(str, hand.cards)) for hand in hands)
        seen.append([cards, [float(p.chips) for p in game.players], game.shoe.running_count])
    return seen


def rules_and_solver():
    def chips_after(rules, cards, *moves):
        game = bjenv.Table(rules, ["Ana"], bankroll=100, cards=cards, seed=0)
        game.bet(10)
        game.deal()
        for move in moves:
            game.play(move)
        return float(game.players[0].chips)

    return {
        "shorthand": {text: dataclasses.asdict(bjenv.Rules.of(text)) for text in SHORTHAND},
        "solver": {
            rules: {
                "round": solver.round_value(rules),
                "eights": solver.action_values(rules, "8 8", 10),
                "ace": solver.action_values(rules, "9 7", "A"),
            }
            for rules in ("1D ES", "1D ES10", "1D ENHC ES", "1D OBO LS")
        },
        "surrender": [chips_after(r, "10 10 6 A", "surrender") for r in ("ES", "ES10", "ENHC LS")],
        "double": [chips_after(r, "6 10 5 9 A", "double") for r in ("ENHC", "OBO")],
    }


@scratch()
def own_policies():
    Path("users_policy.py").write_text(POLICY_SOURCE)
    loaded = agents.load(like_the_dealer, "vegas", bets=[1, 3])
    words = ("users_policy.py:policy", "users_policy:policy", "--rounds", 500, "--regret-shoes", 0)
    return {
        "function": played(like_the_dealer, "vegas"),
        "predict": played(Stateless(), "vegas"),
        "predict with state": played(Counter(), "2D", observe="cards", bets=[1, 4]),
        "torch": played(network().double(), "vegas", bets=[1, 2, 5]),
        "file": played("users_policy.py:policy"),
        "module": played("users_policy:policy"),
        "loaded": played(loaded),
        "its advice": [loaded.advise("9 7", 6).action, loaded.advise_bet().bet],
        "its chart": cells(loaded)["soft"],
        "command": [[each["agent"], each["mean"]] for each in run_json("evaluate", *words)],
    }


def evaluation_options():
    """Every keyword is used in a call, so this holds however the function declares them."""
    reports = []
    calls = {
        "bets": {"bets": [0, 2, 10]},
        "seed": {"seed": 3},
        "workers": {"workers": 1},
        "cluster": {"cluster": None},
        "count": {"count": "zen"},
        "progress": {"progress": lambda stage, done, total: reports.append([done, total])},
        "raw": {"raw": True},
        "episode": {"episode": "bankroll", "bankroll": 30, "max_rounds": 100},
        "bankroll": {"bankroll": 30},
        "others": {"others": 3},
        "trip_rounds": {"trip_rounds": 100},
    }
    seen = {name: played("hilo", **options) for name, options in calls.items()}
    for options in ({}, {"observe": "hand"}, {"observe": "count"}, {"show_rules": True}):
        seen[str(options)] = played(by_the_length, **options)
    by_name = agents.evaluate(agent="basic", rules="vegas", rounds=500, regret_shoes=0)
    return seen | {"by name": figures(by_name), "last report": reports[-1]}


def evaluations():
    compared = agents.evaluate(["basic", "hilo"], "2D H17", 20_000, seed=3, regret_shoes=2)
    exact = agents.evaluate([like_the_dealer, "basic"], "1D CSM", 1000, bets=[1], regret_shoes=1)
    ruined = agents.evaluate("hilo", rounds=4000, bankroll=15, max_rounds=200, regret_shoes=0)
    trips = agents.evaluate("hilo", rounds=200_000, trip_rounds=1000, regret_shoes=0)
    return {
        "compared": [result.to_dict(bankroll=500, rounds_per_hour=80) for result in compared],
        "exact regret": [[result.regret, result.regret_stderr] for result in exact],
        "ruin": [ruined.ruin, ruined.ruin_stderr, ruined.final_chips],
        # This is an estimate from resampled trips, so only its first decimal is recorded.
        "trip": [round(trips.trip_ruin(bankroll), 1) for bankroll in (110, 1000)],
    }


def charts():
    def plays(*arguments, **options):
        return {
            f"{p.hand} v {p.up}: {p.at_or_above} or {p.below}, later={p.later}": p.index
            for p in agents.index_plays(*arguments, **options)
        }

    return {
        "early surrender": cells("basic", "2D ES OBO"),
        "counted": cells("hilo", "vegas", true_count=-2),
        "index plays": plays("hilo", "6D LS", count="hi-lo"),
        "a strategy's index plays": plays(FILES / "plan.toml"),
        "command": run_json("chart", "hilo", "--rules", "6D LS", "--true-count", 4),
    }


@scratch()
def export():
    def recorded(path):
        made = agents.load(path).metadata
        kept = ("model", "rules", "bets", "count", "observe", "observation_names", "details")
        return {name: made[name] for name in kept}

    own = agents.export(network(), "own.safetensors", "vegas", [1, 2, 5], "zen", bankroll=50)
    options = {"episode": "bankroll", "bankroll": 40, "max_rounds": 30, "show_rules": True}
    envs = BlackjackVecEnv(2, rules="2D", bets=[1, 4], observe="count", count="ko", **options)
    model = MaskablePPO("MlpPolicy", envs, n_steps=32, policy_kwargs={"net_arch": [4]})
    return {
        "torch": recorded(own) | {"chart": cells(own)},
        "stable baselines": recorded(agents.export(model, "model.safetensors")),
    }


@scratch()
def training():
    """The settings that a run records are kept, but nothing that it learned."""

    def recorded(agent):
        made = agent.metadata
        kept = {name: made[name] for name in ("algorithm", "model", "observe", "seed")}
        return kept | {"rules": changed(agent.rules), "tuning": made["details"]["tuning"]}

    tuning = {"layers": (4,), "learning_rate": 1e-3}
    trained = agents.train("2D", algo="ppo", rounds=1000, tuning=tuning, out="own.safetensors")
    seen = {"python": recorded(trained.agent)}
    seen["python"]["tuning"] = {name: seen["python"]["tuning"][name] for name in tuning}
    for algo, settings in TUNING.items():
        words = ["--rules", "1D CSM", *(f"--no-{name}" for name in SWITCHES)]
        for name, value in settings.items():
            words += [f"--{name.replace('_', '-')}", ",".join(map(str, np.atleast_1d(value)))]
        run("train", "--algo", algo, "--observe", "hand", "--rounds", "1k", "--seed", 3, *words)
        seen[algo] = recorded(agents.load("latest"))
    return seen


def weights_files():
    seen = {}
    for name in ("rollout", "ppo", "exported", "any-table"):
        agent = agents.load(FILES / f"{name}.safetensors")
        seen[name] = {"rules": changed(agent.rules), "chart": cells(agent, true_count=2)}
    linear = agents.load(FILES / "rollout.safetensors")
    ruined = agents.evaluate(FILES / "exported.safetensors", rounds=3000, regret_shoes=0)
    return seen | {
        "values": dict(linear.advise("9 7", 10, RICH).values),
        "edge": linear.advise_bet(RICH).edge,
        "played": played(FILES / "rollout.safetensors"),
        "bankroll": figures(ruined) | {"final_chips": ruined.final_chips},
        "another table": cells(FILES / "any-table.safetensors", "2D ES"),
    }


def strategy_files():
    seen = {}
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # Charts may omit rows.
        for name in ("plan.toml", "loose-strategy.toml", "chart.csv", "pasted.tsv"):
            agent = agents.load(FILES / name)
            bet = agent.advise_bet(RICH)
            seen[name] = {
                "table": [changed(agent.rules), agent.bets],
                "advice": [agent.advise_insurance(RICH).action, bet.bet, bet.spots],
                "charts": [cells(agent, true_count=count) for count in (-2, 5)],
                "played": figures(agents.evaluate(agent, rounds=20_000, others=1, regret_shoes=0)),
            }
    return seen


def rules_file():
    return run_json("chart", "--rules", FILES / "loose-rules.toml")["rules"]


@scratch()
def plan():
    words = ["--rules", "2D", "--count", "hi-lo", "--plays", 3, "--min-bet", 10, "--max-bet", 100]
    words += ["--bankroll", "20k", "--risk", "5%", "--sit-out", "--others", 1, "--seed", 3]
    words += [*(f"--no-{name}" for name in SWITCHES), "--naturals", "--peek", "--insurance"]
    run("plan", *words, "--rounds-per-hour", 80, "--workers", 2, "--out", "mine.toml")
    written = tomllib.loads(Path("mine.toml").read_text("utf-8"))
    kept = {name: written[name] for name in ("count", "true_count", "insure", "plays", "bets")}
    return kept | {"rules": changed(agents.load("mine.toml").rules)}


def commands():
    short = ("--rounds", "5k", "--regret-shoes", 0, "--seed", 3)
    trip = ("--others", 2, "--hours", 2.5, "--rounds-per-hour", 80, "--bankroll", "20,000")
    (own,) = run_json("evaluate", FILES / "plan.toml", *short, *trip)
    # The advisor's figures depend on rounding in its network, so only their names are recorded.
    own["against_advisor"] = {name: {} for name in own["against_advisor"]}
    ruin = ("--bankroll", 20, "--max-rounds", 250)
    return {
        "strategy": own,
        "raw": run_json("evaluate", "basic", "hilo", *short, "--raw", "--bets", "0,5,10"),
        "ruin": run_json("evaluate", "basic", *short, *ruin),
    }


PARTS = [
    names,
    constants,
    flags,
    switch_spellings,
    sweeps,
    hidden_flags,
    coaching_flags,
    single_env,
    reset_options,
    redealt,
    vector_env,
    stable_baselines_env,
    several_seats,
    textbook,
    tabular_policies,
    watching,
    rules_and_solver,
    own_policies,
    evaluation_options,
    evaluations,
    charts,
    export,
    training,
    weights_files,
    strategy_files,
    rules_file,
    plan,
    commands,
]

if __name__ == "__main__":
    with scratch():
        lines = [f"{json.dumps(part.__name__)}: {json.dumps(part())}" for part in PARTS]
    (FILES / "answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
