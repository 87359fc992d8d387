"""Measure speed and memory, as ratios within one run.

    python benchmarks/speed.py [WORD...]

The yardstick, Y, is the steps per second of Gymnasium's own Blackjack-v1. It is measured again
beside every repeat, so that a busy moment slows both sides of a ratio. If words are given, only the
benchmarks whose names contain one of them run. The peers come with the `bench` extra.
"""

import functools
import importlib.util
import json
import platform
import random
import statistics
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

import agents
from agents.strategy.hilo_indexes import hilo_strategy
from bjenv import Rules, action_values, solver
from bjenv.wrappers import Tabular, Text

REPEATS = 9
ENV, TEXTBOOK, TRANSFER = "bjenv/Blackjack-v1", "bjenv/Textbook-v0", "bjenv/Transfer-v0"
# A trial makes one measurement each time it is called. Most return units of work per second.
Trial = Callable[[], float]


def rate(units: float, work: Callable[[], object]) -> float:
    """Call `work`, which does this many units of work, and return the units per second."""
    start = time.perf_counter()
    work()
    return units / (time.perf_counter() - start)


def single_env(env: gym.Env[Any, Any], steps: int) -> Trial:
    """Return a trial of steps per second, with random legal actions and resets included.

    The actions are drawn beforehand from the same seed, so that drawing them is not timed.
    """
    env.action_space.seed(0)
    _, info = env.reset(seed=0)
    actions = []
    for _ in range(steps):
        actions.append(int(env.action_space.sample(info.get("action_mask"))))
        _, _, terminated, _, info = env.step(actions[-1])
        if terminated:
            _, info = env.reset()

    def play() -> None:
        env.reset(seed=0)
        for action in actions:
            if env.step(action)[2]:
                env.reset()

    return lambda: rate(steps, play)


def text_env(steps: int = 10_000) -> Trial:
    """Step the text wrapper with the first action that each observation offers."""
    env = Text(gym.make(ENV))

    def play() -> None:
        text, _ = env.reset(seed=0)
        for _ in range(steps):
            text, _, terminated, _, _ = env.step(text.rpartition(": ")[2].partition(",")[0])
            if terminated:
                text, _ = env.reset()

    return lambda: rate(steps, play)


def vector_env(n_envs: int, steps: int = 300, env_id: str = ENV, **options: Any) -> Trial:
    """Return a trial of steps per second, with random legal actions.

    The dummy steps of autoreset are timed, but not counted.
    """
    envs = gym.make_vec(env_id, n_envs, **options)
    rng = np.random.default_rng(0)
    masks = envs.reset(seed=0)[1]["action_mask"]
    actions = []
    real_steps = 0
    for _ in range(steps):
        real_steps += int(masks[:, 1:].any(axis=1).sum())  # A dummy step allows only action 0.
        actions.append((rng.random(masks.shape) * masks).argmax(axis=1))
        masks = envs.step(actions[-1])[4]["action_mask"]

    def play() -> None:
        for batch in actions:
            envs.step(batch)

    def trial() -> float:
        envs.reset(seed=0)
        return rate(real_steps, play)

    return trial


def sb3_env(n_envs: int, steps: int = 100) -> Trial:
    """Return a trial of `BlackjackVecEnv`'s steps per second, with random legal actions."""
    from bjenv.sb3 import BlackjackVecEnv

    envs = BlackjackVecEnv(n_envs, seed=0)
    envs.reset()
    rng = np.random.default_rng(0)
    actions = []
    for _ in range(steps):
        masks = envs.action_masks()
        actions.append((rng.random(masks.shape) * masks).argmax(axis=1))
        envs.step(actions[-1])

    def play() -> None:
        for batch in actions:
            envs.step(batch)

    def trial() -> float:
        envs.seed(0)
        envs.reset()
        return rate(n_envs * steps, play)

    return trial


def textbook_steps(envs: Any) -> Trial:
    """Return a trial of a textbook vector env's steps per second. Dummy steps are not counted."""
    actions = np.random.default_rng(0).integers(2, size=(100, 4096))
    envs.reset()

    def trial() -> float:
        start = time.perf_counter()
        ended = sum(np.count_nonzero(envs.step(batch)[2]) for batch in actions)
        return float(actions.size - ended) / (time.perf_counter() - start)

    return trial


def envpool_steps() -> Trial:
    """Return that trial for EnvPool's blackjack, on one thread."""
    import envpool

    return textbook_steps(envpool.make_gymnasium("Blackjack-v1", num_envs=4096, num_threads=1))


def predictions(name: str, rows: int) -> Trial:
    """Return a trial of the observations per second that an agent answers, `rows` to a call."""
    agent, envs, calls = agents.load(name), gym.make_vec(ENV, rows), []
    observations, infos = envs.reset(seed=0)
    for _ in range(30 if rows > 1 else 5000):
        masks = infos["action_mask"]
        calls.append((observations.squeeze(), masks.squeeze()))
        observations, _, _, _, infos = envs.step(agent.predict(observations)[0])
    return lambda: rate(
        rows * len(calls), lambda: [agent.predict(o, None, None, True, m) for o, m in calls]
    )


def twelve_against_six(env_id: str) -> Any:
    """Return an env that waits for a move."""
    env = gym.make(env_id)
    env.reset(seed=0, options={"cards": "10 6 2"})
    env.step(7)
    return env


def redealt_copies(env_id: str) -> Trial:
    env = twelve_against_six(env_id)
    return lambda: rate(1000, lambda: [env.redealt(seed) for seed in range(1000)])


def rollouts(n_envs: int = 4096) -> Trial:
    """Return a trial of the rounds per second that the advisor finishes after a hit."""
    env, advisor = twelve_against_six(ENV), agents.load("advisor")

    def search(seed: int) -> None:
        envs, actions = env.redealt(seed, num_envs=n_envs), np.ones(n_envs, int)
        has_ended = np.zeros(n_envs, bool)
        while not has_ended.all():
            observations, _, terminated, _, _ = envs.step(actions)
            actions, _ = advisor.predict(observations)
            has_ended |= terminated

    return lambda: rate(20 * n_envs, lambda: list(map(search, range(20))))


def trivial_function(rounds: int = 200_000) -> Trial:
    """Return a trial of a function's default evaluation, which includes its regret."""
    return lambda: rate(rounds, lambda: agents.evaluate(lambda _: 0, rounds=rounds, workers=1))


def env_and_solver_times() -> tuple[Trial, Trial]:
    """Return trials of the time to solve 1,000 new positions, through their env and directly."""
    envs: Any = gym.make_vec(ENV, 1000)

    def through_env() -> float:
        envs.reset()
        envs.step(np.full(1000, 7))
        return 1 / rate(1, lambda: action_values(envs))

    def directly() -> float:
        views = [view for view in envs.call("view") if view.phase == "play"]
        cases = [(v.hand.cards, v.dealer.cards[0], v.shoe.unseen) for v in views]
        return len(cases) / solver_calls(solver.action_values, cases)()

    return through_env, directly


def simulator(
    agent: str | Path, rounds: int, workers: int = 1, raw: bool = True, others: int = 0
) -> Trial:
    """Return a trial of the rounds per second that an agent plays in the compiled simulator."""
    policy = agents.load(agent)

    def evaluate() -> None:
        agents.evaluate(
            policy, rounds=rounds, workers=workers, regret_shoes=0, raw=raw, others=others
        )

    return lambda: rate(rounds, evaluate)


def strategy_file(rounds: int, others: int = 0, spots: int = 1) -> Trial:
    """Return a trial of the simulator with a strategy file.

    The strategy has `hilo`'s index plays and a bet ramp. It estimates the decks left to the nearest
    half, and plays every round.
    """
    plays = json.dumps([str(play) for play in hilo_strategy(Rules()).deviations])
    ramp = (f'{count} = "{spots} x {bet}"' for count, bet in enumerate([10, 30, 65, 80]))
    text = "\n".join(["deck_estimate = 0.5", "insure = 3", f"plays = {plays}", "[bets]", *ramp])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "counter.toml")
        path.write_text(text)
        return simulator(path, rounds, others=others)


def extra_hand_time(others: int, spots: int) -> tuple[Trial, Trial]:
    """Return trials of the time that each extra hand adds to a round, and of a lone hand's time."""
    alone = strategy_file(5_000_000)
    crowded = strategy_file(5_000_000, others, spots)
    extra_hands = others + spots - 1
    return lambda: (1 / crowded() - 1 / alone()) / extra_hands, lambda: 1 / alone()


def open_spiel(steps: int = 20_000) -> Trial:
    """Return a trial of steps per second in OpenSpiel's blackjack, with random actions."""
    import pyspiel

    game = pyspiel.load_game("blackjack")

    def play() -> None:
        state = game.new_initial_state()
        decisions = 0
        while decisions < steps:
            if state.is_terminal():
                state = game.new_initial_state()
            if not state.is_chance_node():
                state.observation_tensor(0)
                decisions += 1
            state.apply_action(random.choice(state.legal_actions()))

    return lambda: rate(steps, play)


def rlcard(steps: int = 4000) -> Trial:
    """Return a trial of steps per second in RLCard's blackjack, with random actions."""
    import rlcard

    env = rlcard.make("blackjack", config={"seed": 0})

    def play() -> None:
        env.reset()
        for _ in range(steps):
            env.step(random.getrandbits(1))
            if env.is_over():
                env.reset()

    return lambda: rate(steps, play)


def solver_calls(function: Callable[..., Any], cases: list[tuple[Any, ...]]) -> Trial:
    """Return a trial of a solver function's calls per second. Each case is its arguments."""
    return lambda: rate(len(cases), lambda: [function("standard", *case) for case in cases])


def mean_decision() -> Trial:
    """Return a trial of the solver on the two-card hands that cannot be split."""
    hands = [[low, high] for low in range(1, 10) for high in range(low + 1, 11)]
    cases = [(hand, up) for hand in hands for up in range(1, 11)]
    return solver_calls(solver.action_values, cases)


def slowest_decision() -> Trial:
    """Return a trial of the solver on the pair and up card that take it longest."""
    cases = [([value, value], up) for value in range(1, 11) for up in range(1, 11)]
    trials = [solver_calls(solver.action_values, [case]) for case in cases]
    return min(trials, key=lambda trial: max(trial(), trial()))


def peak_memory(rounds: int) -> Trial:
    """Return a trial of the peak bytes that an evaluation allocates."""

    def trial() -> float:
        tracemalloc.start()
        agents.evaluate("basic", rounds=rounds, workers=1, regret_shoes=0)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return peak

    return trial


def compare(
    name: str, unit: str, numerator: Trial, denominator: Trial, repeats: int = REPEATS
) -> None:
    """Run two trials in turn, and print the median and the quartiles of their ratio."""
    # The first calls compile the kernels, so they are not measured.
    numerator()
    denominator()
    pairs = [(numerator(), denominator()) for _ in range(repeats)]
    low, median, high = statistics.quantiles([a / b for a, b in pairs], n=4, method="inclusive")
    digits = 0 if median > 100 else 1 if median > 5 else 2
    line = f"{name:40}{median:8,.{digits}f} {unit:9} ({low:,.{digits}f} to {high:,.{digits}f})"
    if unit == "Y steps":
        line += f"  {1000 / statistics.median(b for _, b in pairs):.2f} ms"
    print(line, flush=True)


def processor_name() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    if cpuinfo.exists():
        for line in cpuinfo.read_text().splitlines():
            if "model name" in line:
                return line.split(": ")[1]
    return platform.processor()


def start_yardstick() -> Trial:
    """Print the machine's description and its Y, and return the trial that measures Y."""
    yardstick = single_env(gym.make("Blackjack-v1"), 4000)
    print(processor_name(), platform.python_version())
    print(f"Y = {max(yardstick() for _ in range(3)):,.0f} steps a second. Medians (quartiles):")
    return yardstick


# Trials are costly to set up, so these tables hold functions that make them on demand.
SPEEDS: dict[str, Callable[[], Trial]] = {
    "single env, steps": lambda: single_env(gym.make(ENV), 50_000),
    "Tabular, steps": lambda: single_env(Tabular(gym.make(ENV)), 20_000),
    "Text, steps": text_env,
    "vector env of 4,096, real steps": lambda: vector_env(4096),
    "textbook env of 4,096, real steps": lambda: textbook_steps(gym.make_vec(TEXTBOOK, 4096)),
    **{
        f"predict, {name}, {rows:,} at a time": functools.partial(predictions, name, rows)
        for name in ("advisor", "hilo", "basic")
        for rows in (1, 4096)
    },
    "redealt, copies": lambda: redealt_copies(ENV),
    "redealt on the transfer task, copies": lambda: redealt_copies(TRANSFER),
    "redealt, rollouts with the advisor": rollouts,
    "evaluate, rounds of a trivial function": trivial_function,
    "simulator, basic, raw rounds": lambda: simulator("basic", 17_000_000),
    "simulator, advisor, raw rounds": lambda: simulator("advisor", 5_000_000),
    "simulator, basic, luck-free rounds": lambda: simulator("basic", 8_000_000, raw=False),
    "simulator, advisor, luck-free rounds": lambda: simulator("advisor", 5_000_000, raw=False),
    "strategy file alone, raw rounds": lambda: strategy_file(10_000_000),
}
# These need a package that may be missing: its module, the extra that installs it, and the trial.
OPTIONAL_SPEEDS: dict[str, tuple[str, str, Callable[[], Trial]]] = {
    "BlackjackVecEnv of 2,048, steps": ("stable_baselines3", "train", lambda: sb3_env(2048)),
    "peer: EnvPool of 4,096, real steps": ("envpool", "bench", envpool_steps),
    "peer: OpenSpiel, steps": ("pyspiel", "bench", open_spiel),
    "peer: RLCard, steps": ("rlcard", "bench", rlcard),
}
SOLVER_TIMES: dict[str, Callable[[], Trial]] = {
    "solver, six-deck round_value": lambda: solver_calls(solver.round_value, [()] * 3),
    "solver, mean decision without a split": mean_decision,
    "solver, slowest decision": slowest_decision,
}
RATIOS: dict[str, Callable[[], tuple[Trial, Trial]]] = {
    "action_values: time over the solver's": env_and_solver_times,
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
    "strategy: a second spot's time": lambda: extra_hand_time(others=0, spots=2),
    "strategy: one other player's time": lambda: extra_hand_time(others=1, spots=1),
    "strategy: each hand's time, of 7": lambda: extra_hand_time(others=5, spots=2),
    "scaling: memory, 4 times the rounds": lambda: (
        peak_memory(68_000_000),
        peak_memory(17_000_000),
    ),
}
VECTOR_ENV_OPTIONS: dict[str, dict[str, Any]] = {
    "vector env with cards": {"observe": "cards"},
    "vector env with show_rules": {"show_rules": True},
    "vector env with a list of rules": {"rules": ["standard", "vegas", "european"]},
    "vector env with luck_free": {"luck_free": True},
    "vector env with same-step autoreset": {"autoreset_mode": "SameStep"},
}


def main(words: list[str]) -> None:
    """Run the benchmarks whose names contain one of the words, or all if there are no words."""

    def selected(benchmarks: dict[str, Any]) -> list[tuple[str, Any]]:
        return [
            (name, benchmark)
            for name, benchmark in benchmarks.items()
            if not words or any(word in name for word in words)
        ]

    yardstick = start_yardstick()
    speeds = dict(SPEEDS)
    for name, (module, extra, make_trial) in selected(OPTIONAL_SPEEDS):
        if importlib.util.find_spec(module):
            speeds[name] = make_trial
        else:
            print(f'"{name}" is left out; it needs: pip install ".[{extra}]"')

    for name, make_trial in selected(speeds):
        compare(name, "Y", make_trial(), yardstick)
    for name, make_trial in selected(SOLVER_TIMES):
        compare(name, "Y steps", yardstick, make_trial())
    for name, make_trials in selected(RATIOS):
        compare(name, "times", *make_trials())
    for name, options in selected(VECTOR_ENV_OPTIONS):
        compare(name, "times", vector_env(4096, **options), vector_env(4096))


if __name__ == "__main__":
    main(sys.argv[1:])
