"""Speed and memory, as ratios within one run: `python benchmarks/speed.py [WORD...]`.

Y is the steps per second of Gymnasium's own Blackjack-v1. It is measured anew beside every
repeat, so a busy moment slows both. Words choose the lines whose names hold them. The peers
come with the `bench` extra.
"""

import importlib.util
import json
import platform
import random
import statistics
import sys
import tempfile
import time
import tracemalloc
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

import agents
from agents.strategy.hilo_indexes import hilo_strategy
from bjenv import Rules, solver

REPEATS = 9
ENV = "bjenv/Blackjack-v1"
Trial = Callable[[], float]  # returns how many units it did in a second


def rate(units: float, work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return units / (time.perf_counter() - start)


def single_env(name: str, steps: int) -> Trial:
    """Random legal actions, resets included. They are drawn beforehand, on the same seed."""
    env, actions = gym.make(name), []
    env.action_space.seed(0)
    info = env.reset(seed=0)[1]
    for _ in range(steps):
        actions.append(int(env.action_space.sample(info.get("action_mask"))))
        _, _, terminated, _, info = env.step(actions[-1])
        info = env.reset()[1] if terminated else info

    def replay() -> None:
        env.reset(seed=0)
        for action in actions:
            if env.step(action)[2]:
                env.reset()

    return lambda: rate(steps, replay)


def vector_env(size: int, steps: int = 300, name: str = ENV, **options: Any) -> Trial:
    """Random legal actions. The dummy steps of autoreset take time, but are not counted."""
    envs, generator = gym.make_vec(name, size, **options), np.random.default_rng(0)
    masks, actions, real = envs.reset(seed=0)[1]["action_mask"], [], 0
    for _ in range(steps):
        real += int((masks[:, 1:].any(axis=1)).sum())
        actions.append((generator.random(masks.shape) * masks).argmax(axis=1))
        masks = envs.step(actions[-1])[4]["action_mask"]

    def replay() -> None:
        for batch in actions:
            envs.step(batch)

    def trial() -> float:
        envs.reset(seed=0)
        return rate(real, replay)

    return trial


def simulator(name: str, rounds: int, workers: int = 1, raw: bool = True) -> Trial:
    agent = agents.load(name)
    return lambda: rate(
        rounds,
        lambda: agents.evaluate(agent, rounds=rounds, workers=workers, regret_shoes=0, raw=raw),
    )


def strategy_file(rounds: int, others: int = 0, spots: int = 1) -> Trial:
    """`hilo`'s plays, with the decks judged to a half, and a ramp. Every round is played."""
    plays = json.dumps([str(play) for play in hilo_strategy(Rules()).deviations])
    ramp = (f'{count} = "{spots} x {bet}"' for count, bet in enumerate([10, 30, 65, 80]))
    text = "\n".join(["deck_estimate = 0.5", "insure = 3", f"plays = {plays}", "[bets]", *ramp])
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "counter.toml").write_text(text)
        agent = agents.load(path)
    options: dict[str, Any] = {"workers": 1, "regret_shoes": 0, "raw": True, "others": others}
    return lambda: rate(rounds, lambda: agents.evaluate(agent, rounds=rounds, **options))


def further_hand(others: int, spots: int) -> tuple[Trial, Trial]:
    """The time that each hand after the first adds to a round, and a lone hand's time."""
    alone, crowded = strategy_file(5_000_000), strategy_file(5_000_000, others, spots)
    return lambda: (1 / crowded() - 1 / alone()) / (others + spots - 1), lambda: 1 / alone()


def open_spiel(steps: int = 20_000) -> Trial:
    import pyspiel

    game = pyspiel.load_game("blackjack")

    def play() -> None:
        state, done = game.new_initial_state(), 0
        while done < steps:
            if state.is_terminal():
                state = game.new_initial_state()
            if not state.is_chance_node():
                state.observation_tensor(0)
                done += 1
            state.apply_action(random.choice(state.legal_actions()))

    return lambda: rate(steps, play)


def rlcard(steps: int = 4000) -> Trial:
    import rlcard

    env = rlcard.make("blackjack", config={"seed": 0})

    def play() -> None:
        env.reset()
        for _ in range(steps):
            env.step(random.getrandbits(1))
            if env.is_over():
                env.reset()

    return lambda: rate(steps, play)


def solving(call: Callable[..., Any], cases: list[tuple[Any, ...]]) -> Trial:
    return lambda: rate(len(cases), lambda: [call("standard", *case) for case in cases])


def slowest_decision() -> Trial:
    cases = [([value, value], up) for value in range(1, 11) for up in range(1, 11)]
    trials = [solving(solver.action_values, [case]) for case in cases]
    return min(trials, key=lambda trial: max(trial(), trial()))


def peak_memory(rounds: int) -> Trial:
    def trial() -> float:
        tracemalloc.start()
        agents.evaluate("basic", rounds=rounds, workers=1, regret_shoes=0)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    return trial


def compare(name: str, unit: str, top: Trial, bottom: Trial, repeats: int = REPEATS) -> None:
    top(), bottom()  # compile
    pairs = [(top(), bottom()) for _ in range(repeats)]
    low, middle, high = statistics.quantiles([a / b for a, b in pairs], n=4, method="inclusive")
    digits = 0 if middle > 100 else 1 if middle > 5 else 2
    line = f"{name:40}{middle:8,.{digits}f} {unit:9} ({low:,.{digits}f} to {high:,.{digits}f})"
    if unit == "Y steps":
        line += f"  {1000 / statistics.median(b for _, b in pairs):.2f} ms"
    print(line, flush=True)


def announced_yardstick() -> Trial:
    yardstick = single_env("Blackjack-v1", 4000)
    cpu = Path("/proc/cpuinfo")
    names = [x for x in cpu.read_text().splitlines() if "model name" in x] if cpu.exists() else []
    print(names[0].split(": ")[1] if names else platform.processor(), platform.python_version())
    print(f"Y = {max(yardstick() for _ in range(3)):,.0f} steps a second. Medians (quartiles):")
    return yardstick


def main(words: list[str]) -> None:
    warnings.filterwarnings("ignore", ".*v0 is out of date")
    yardstick = announced_yardstick()
    hands = [([a, b], up) for a in range(1, 10) for b in range(a + 1, 11) for up in range(1, 11)]
    speeds: dict[str, Callable[[], Trial]] = {
        "single env, steps": lambda: single_env(ENV, 50_000),
        "vector env of 4,096, real steps": lambda: vector_env(4096),
        "simulator, basic, raw rounds": lambda: simulator("basic", 17_000_000),
        "simulator, advisor, raw rounds": lambda: simulator("advisor", 5_000_000),
        "simulator, basic, luck-free rounds": lambda: simulator("basic", 8_000_000, raw=False),
        "simulator, advisor, luck-free rounds": lambda: simulator("advisor", 5_000_000, raw=False),
        "strategy file alone, raw rounds": lambda: strategy_file(10_000_000),
    }
    for module, name, peer in (("pyspiel", "OpenSpiel", open_spiel), ("rlcard", "RLCard", rlcard)):
        if importlib.util.find_spec(module):
            speeds[f"peer: {name}, steps"] = peer
        else:
            print(f'{name} is left out; it comes with: pip install ".[bench]"')
    times: dict[str, Callable[[], Trial]] = {
        "solver, six-deck round_value": lambda: solving(solver.round_value, [()] * 3),
        "solver, mean decision without a split": lambda: solving(solver.action_values, hands),
        "solver, slowest decision": slowest_decision,
    }
    scaling: dict[str, Callable[[], tuple[Trial, Trial]]] = {
        "scaling: speed of two cores": lambda: (
            simulator("advisor", 10**7, workers=2),
            simulator("advisor", 10**7),
        ),
        "scaling: 32,768 envs on two threads": lambda: (
            vector_env(32_768, 60, threads=2),
            vector_env(32_768, 60),
        ),
        "scaling: step time, 10 times the envs": lambda: (vector_env(4096), vector_env(40_960, 60)),
        "scaling: round time, 10 times the rounds": lambda: (
            simulator("basic", 3 * 10**6),
            simulator("basic", 3 * 10**7),
        ),
        "strategy: a second spot's time": lambda: further_hand(0, 2),
        "strategy: one other player's time": lambda: further_hand(1, 1),
        "strategy: each hand's time, of 7": lambda: further_hand(5, 2),
        "scaling: memory, 4 times the rounds": lambda: (
            peak_memory(68_000_000),
            peak_memory(17_000_000),
        ),
    }

    options: dict[str, dict[str, Any]] = {
        "v0": {"name": "bjenv/Blackjack-v0"},
        "cards": {"observe": "cards"},
        "show_rules": {"show_rules": True},
        "a list of rules": {"rules": ["standard", "vegas", "european"]},
        "luck_free": {"luck_free": True},
    }

    def chosen(lines: dict[str, Any]) -> list[tuple[str, Any]]:
        return [(n, v) for n, v in lines.items() if not words or any(w in n for w in words)]

    for name, make in chosen(speeds):
        compare(name, "Y", make(), yardstick)
    for name, make in chosen(times):
        compare(name, "Y steps", yardstick, make())
    for name, make in chosen(scaling):
        compare(name, "times", *make())
    for name, option in chosen({f"vector env with {name}": options[name] for name in options}):
        compare(name, "times", vector_env(4096, **option), vector_env(4096))


if __name__ == "__main__":
    main(sys.argv[1:])
