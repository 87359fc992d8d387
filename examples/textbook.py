"""Figures 5.1 and 5.2 of Sutton and Barto's *Reinforcement Learning*, beside the exact answers.

    python examples/textbook.py

Monte Carlo learns from episodes alone. The env's model, `P`, shows how near it gets.
"""

import argparse

import gymnasium as gym
import matplotlib.pyplot as plt
import numpy as np

import bjenv

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--episodes", type=int, default=500_000)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--out", default="textbook.png")
options = parser.parse_args()

env = gym.make("bjenv/Textbook-v0")
assert isinstance(env.unwrapped, bjenv.TextbookEnv)
P, starts = env.unwrapped.P, env.unwrapped.starts
env.reset(seed=options.seed)
generator = np.random.default_rng(options.seed + 1)

STICK, HIT = 0, 1
SHAPE = (32, 11, 3)  # total, dealer's card, and 0 hard, 1 usable ace, 2 natural
State = tuple[int, int, int]
stick_on_20 = np.full(SHAPE, HIT)
stick_on_20[20:] = STICK


def episode(policy: np.ndarray, state: State, action: int) -> tuple[list[tuple[int, ...]], float]:
    """The states with their actions, and the reward. No state comes twice in blackjack."""
    visited: list[tuple[int, ...]] = []
    while True:
        visited.append((*state, action))
        state, reward, terminated, _, _ = env.step(action)
        if terminated:
            return visited, float(reward)
        action = int(policy[state])


def exact_values(policy: np.ndarray | None) -> np.ndarray:
    """[state, action], by value iteration. With no policy, those of the best one."""
    values = np.zeros((*SHAPE, 2))
    for _ in range(20):  # more than the most cards that a hand can take
        for state, actions in P.items():
            for action, transitions in actions.items():
                total = 0.0
                for chance, after, reward, terminated in transitions:
                    later = values[after].max() if policy is None else values[after][policy[after]]
                    total += chance * (reward + (0 if terminated else later))
                values[state][action] = total
    return values


def under(policy: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.where(policy == HIT, values[..., HIT], values[..., STICK])


# Figure 5.1: first-visit Monte Carlo prediction, for the policy that sticks on 20 and 21.
returns, visits = np.zeros((2, *SHAPE, 2))
for _ in range(options.episodes):
    state = env.reset()[0]
    visited, reward = episode(stick_on_20, state, int(stick_on_20[state]))
    for pair in visited:
        returns[pair] += reward
        visits[pair] += 1
predicted = under(stick_on_20, returns / np.maximum(visits, 1))

exact = under(stick_on_20, exact_values(stick_on_20))

# A natural is observed as a soft 21, so the learner's value there is a mix of the two.
reached = {state: starts.get(state, 0.0) for state in sorted(P)}
for state in reached:
    if state[0] < 20:  # a hit leads to a soft hand only from a lower total
        for chance, after, *_rest in P[state][HIT]:
            reached[after] += reached[state] * chance
for up in range(1, 11):
    exact[21, up, 1] = np.average(exact[21, up, 1:], weights=[reached[21, up, k] for k in (1, 2)])

# Figure 5.2: Monte Carlo control with exploring starts. Under 12 a hit cannot bust.
learned = stick_on_20.copy()
returns, visits = np.zeros((2, *SHAPE, 2))
for total, up, usable, action in generator.integers(
    (12, 1, 0, 0), (22, 11, 2, 2), (options.episodes, 4)
).tolist():
    state = env.reset(options={"state": (total, up, usable)})[0]
    visited, reward = episode(learned, state, action)
    for pair in visited:
        returns[pair] += reward
        visits[pair] += 1
        learned[pair[:3]] = (returns[pair[:3]] / np.maximum(visits[pair[:3]], 1)).argmax()
best_values = exact_values(None)
best = best_values.argmax(axis=-1)

SHOWN = np.s_[12:22, 1:11, :2]
print(f"Example 5.4, soft 13 v 2: exactly {exact[13, 2, 1]:.4f}, learned {predicted[13, 2, 1]:.4f}")
print(f"Figure 5.1: off by {np.sqrt(np.mean((predicted - exact)[SHOWN] ** 2)):.3f} (rms)")
print(f"Figure 5.2: the best move in {(learned == best)[SHOWN].sum()} of 200 states")

figure = plt.figure(figsize=(16, 8), layout="constrained")
ups, totals = np.meshgrid(range(1, 11), range(12, 22))
panels = {
    "5.1: values, Monte Carlo": predicted,
    "5.1: values, exact": exact,
    "5.2: policy, Monte Carlo": learned,
    "5.2: policy, exact": best,
}
for line, usable in enumerate((1, 0)):
    for column, (title, table) in enumerate(panels.items()):
        place, cells = 4 * line + column + 1, table[SHOWN][..., usable]
        if "values" in title:
            axes = figure.add_subplot(2, 4, place, projection="3d", zlim=(-1, 1), zticks=(-1, 0, 1))
            axes.plot_surface(ups, totals, cells, cmap="viridis", vmin=-1, vmax=1)
        else:
            axes = figure.add_subplot(2, 4, place, aspect=1, yticks=range(12, 22))
            axes.pcolormesh(ups, totals, cells, cmap="Pastel1_r", edgecolors="white")
            for up, total, action in zip(ups.flat, totals.flat, cells.flat, strict=True):
                axes.text(up, total, "SH"[action], ha="center", va="center")
        axes.set_xticks(range(1, 11), ["A", *map(str, range(2, 11))])
        axes.set(xlabel="Dealer's card", ylabel="Player's total")
        axes.set_title(f"{title}\n{'usable ace' if usable else 'no usable ace'}")
figure.savefig(options.out, dpi=90)
print(f"Wrote {options.out}")
