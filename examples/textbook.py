"""Reproduce Figures 5.1 and 5.2 of Sutton and Barto's *Reinforcement Learning*.

    python examples/textbook.py

The Monte Carlo methods learn from sampled episodes alone. Their results are drawn beside the exact
answers, which dynamic programming computes from the env's transition model, `P`.
"""

import argparse

import gymnasium as gym
import matplotlib.pyplot as plt
import numpy as np

import bjenv

STICK, HIT = 0, 1
# A state is the player's total, the dealer's card, and the kind of hand: 0 is hard, 1 has a usable
# ace and 2 is a natural.
State = tuple[int, int, int]
STATE_SHAPE = (32, 11, 3)
PLOTTED = np.s_[12:22, 1:11, :2]  # the 200 states that the book's figures show

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--episodes", type=int, default=500_000, help="episodes for each figure")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--out", default="textbook.png")
args = parser.parse_args()

env = gym.make("bjenv/Textbook-v0")
assert isinstance(env.unwrapped, bjenv.TextbookEnv)
P = env.unwrapped.P
start_probabilities = env.unwrapped.starts
env.reset(seed=args.seed)
rng = np.random.default_rng(args.seed + 1)


def play_episode(
    policy: np.ndarray, state: State, action: int
) -> tuple[list[tuple[State, int]], float]:
    """Take `action` and then follow `policy`. Return the state-action pairs and the final reward.

    No state occurs twice in an episode of blackjack, so every visit is a first visit.
    """
    trajectory = []
    while True:
        trajectory.append((state, action))
        state, reward, terminated, _, _ = env.step(action)
        if terminated:
            return trajectory, float(reward)
        action = int(policy[state])


def exact_action_values(policy: np.ndarray | None) -> np.ndarray:
    """Return the exact Q[state][action] of a policy, or of the optimal policy if given None."""
    q = np.zeros((*STATE_SHAPE, 2))
    for _sweep in range(20):  # No hand takes this many cards, so the values have converged by then.
        for state, actions in P.items():
            for action, transitions in actions.items():
                value = 0.0
                for probability, next_state, reward, terminated in transitions:
                    next_q = q[next_state]
                    next_value = next_q.max() if policy is None else next_q[policy[next_state]]
                    value += probability * (reward + (0 if terminated else next_value))
                q[state][action] = value
    return q


def state_values(policy: np.ndarray, q: np.ndarray) -> np.ndarray:
    """Return the value of the policy's action in each state."""
    return np.where(policy == HIT, q[..., HIT], q[..., STICK])


# Figure 5.1: first-visit Monte Carlo prediction, for the policy that sticks on 20 and 21.
stick_on_20 = np.full(STATE_SHAPE, HIT)
stick_on_20[20:] = STICK
returns = np.zeros((*STATE_SHAPE, 2))
visits = np.zeros((*STATE_SHAPE, 2))
for _episode in range(args.episodes):
    start, _ = env.reset()
    trajectory, reward = play_episode(stick_on_20, start, int(stick_on_20[start]))
    for state, action in trajectory:
        returns[state][action] += reward
        visits[state][action] += 1
learned_values = state_values(stick_on_20, returns / np.maximum(visits, 1))
exact_values = state_values(stick_on_20, exact_action_values(stick_on_20))

# A natural is observed as a soft 21, so the learned value of a soft 21 is a mix of the two. Mix the
# exact values likewise, by the probability that an episode visits each state.
visit_probabilities = {state: start_probabilities.get(state, 0.0) for state in sorted(P)}
for state in visit_probabilities:  # One pass will do, as only a lower total leads to a soft hand.
    if stick_on_20[state] == HIT:
        for probability, next_state, *_outcome in P[state][HIT]:
            visit_probabilities[next_state] += visit_probabilities[state] * probability
for up in range(1, 11):
    weights = [visit_probabilities[21, up, 1], visit_probabilities[21, up, 2]]
    exact_values[21, up, 1] = np.average(exact_values[21, up, 1:], weights=weights)

# Figure 5.2: Monte Carlo control with exploring starts. The starting totals are 12 to 21, because
# below 12 a hit cannot bust and is always right.
learned_policy = stick_on_20.copy()
returns = np.zeros((*STATE_SHAPE, 2))
visits = np.zeros((*STATE_SHAPE, 2))
exploring_starts = rng.integers(low=(12, 1, 0, 0), high=(22, 11, 2, 2), size=(args.episodes, 4))
for total, up, usable_ace, first_action in exploring_starts.tolist():
    start, _ = env.reset(options={"state": (total, up, usable_ace)})
    trajectory, reward = play_episode(learned_policy, start, first_action)
    for state, action in trajectory:
        returns[state][action] += reward
        visits[state][action] += 1
        learned_policy[state] = (returns[state] / np.maximum(visits[state], 1)).argmax()
optimal_policy = exact_action_values(None).argmax(axis=-1)

soft_13_v_2 = (13, 2, 1)
rms_error = np.sqrt(np.mean((learned_values - exact_values)[PLOTTED] ** 2))
optimal_states = (learned_policy == optimal_policy)[PLOTTED].sum()
print(
    f"Example 5.4, soft 13 v 2: exactly {exact_values[soft_13_v_2]:.4f}, "
    f"learned {learned_values[soft_13_v_2]:.4f}"
)
print(f"Figure 5.1: off by {rms_error:.3f} (rms)")
print(f"Figure 5.2: the best move in {optimal_states} of 200 states")

figure = plt.figure(figsize=(16, 8), layout="constrained")
ups, totals = np.meshgrid(range(1, 11), range(12, 22))
panels = {
    "5.1: values, Monte Carlo": learned_values,
    "5.1: values, exact": exact_values,
    "5.2: policy, Monte Carlo": learned_policy,
    "5.2: policy, exact": optimal_policy,
}
for row, usable_ace in enumerate((1, 0)):
    for column, (title, table) in enumerate(panels.items()):
        index = 4 * row + column + 1
        cells = table[PLOTTED][..., usable_ace]
        if "values" in title:
            axes = figure.add_subplot(2, 4, index, projection="3d", zlim=(-1, 1), zticks=(-1, 0, 1))
            axes.plot_surface(ups, totals, cells, cmap="viridis", vmin=-1, vmax=1)
        else:
            axes = figure.add_subplot(2, 4, index, aspect=1, yticks=range(12, 22))
            axes.pcolormesh(ups, totals, cells, cmap="Pastel1_r", edgecolors="white")
            for up, total, action in zip(ups.flat, totals.flat, cells.flat, strict=True):
                axes.text(up, total, "SH"[action], ha="center", va="center")
        axes.set_xticks(range(1, 11), ["A", *map(str, range(2, 11))])
        axes.set(xlabel="Dealer's card", ylabel="Player's total")
        axes.set_title(f"{title}\n{'usable ace' if usable_ace else 'no usable ace'}")
figure.savefig(args.out, dpi=90)
print(f"Wrote {args.out}")
