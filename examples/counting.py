"""A small recurrent network learns to count cards, from nothing but cards and rewards.

    python examples/counting.py

Basic strategy plays the hands. Before each bet the network reads the cards of the last round, and
guesses what the next will win. It is told of no count, and it bets in proportion to its guess.
"""

import argparse
import time
from typing import Any

import gymnasium as gym
import matplotlib.pyplot as plt
import numpy as np
import torch
from torch import nn

import agents
import bjenv

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--batches", type=int, default=80, help="each of 2,048 new shoes")
parser.add_argument("--rounds", type=int, default=10_000_000, help="to judge it on")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--out", default="counting.png")
options = parser.parse_args()

SHOES, MOST_ROUNDS, UNITS, LEARNING_RATE = 2048, 60, 16, 1e-2
BETS, PERCENT = np.arange(1, 9), 100

torch.manual_seed(options.seed)
torch.set_num_threads(1)  # the network is too small to gain from more
# Without the luck of the cards, a reward says as much as a hundred plain ones.
envs = gym.make_vec(
    "bjenv/Blackjack-v1", SHOES, observe="cards", episode="shoe", bets=[1], luck_free=True
)
assert isinstance(envs, bjenv.BlackjackVectorEnv)
names = envs.observation_names
SEEN = slice(names.index("seen_ace"), names.index("seen_10") + 1)
BETTING, SHUFFLED = names.index("phase_bet"), names.index("shuffled")
flat_basic = agents.load("basic", bets=[1])


def play_shoes(seed: int) -> tuple[torch.Tensor, ...]:
    """[shoe, round]: the cards shown since the last bet, the reward, and if it was played."""
    cards, rewards = np.zeros((SHOES, MOST_ROUNDS + 1, 10)), np.zeros((SHOES, MOST_ROUNDS + 1))
    bets_made, live = np.zeros(SHOES, int), np.arange(SHOES)
    observations, _ = envs.reset(seed=seed)
    while len(live):
        cards[live, bets_made[live]] += observations[live, SEEN]
        bets_made[live] += observations[live, BETTING] > 0
        observations, won, ended, _, _ = envs.step(flat_basic.predict(observations)[0])
        rewards[live, bets_made[live] - 1] += won[live]
        live = live[~ended[live] & (bets_made[live] < MOST_ROUNDS)]
    played = np.arange(bets_made.max()) < np.minimum(bets_made, MOST_ROUNDS - 1)[:, None]
    kept = (array[:, : played.shape[1]] for array in (cards, rewards, played))
    return tuple(torch.tensor(array).float() for array in kept)


class Counter(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.memory = nn.GRU(10, UNITS, batch_first=True)
        self.estimate = nn.Sequential(nn.Linear(UNITS, 32), nn.Tanh(), nn.Linear(32, 1))
        with torch.no_grad():  # start by keeping what it has: a shoe lasts over 40 rounds
            self.memory.get_parameter("bias_hh_l0")[UNITS : 2 * UNITS] = 4

    def forward(
        self, cards: torch.Tensor, state: torch.Tensor | None = None
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """[shoe, round]: what each round will win, in percent of the bet; and the new state."""
        states, state = self.memory(cards / 4, state)
        return self.estimate(states)[..., 0], states[:, -1]


# Learn to guess each round's reward.
counter, began = Counter(), time.perf_counter()
optimizer = torch.optim.Adam(counter.parameters())
for batch in range(options.batches):
    optimizer.param_groups[0]["lr"] = LEARNING_RATE * (1 - batch / options.batches)
    cards, rewards, played = play_shoes((options.seed * options.batches + batch) * SHOES)
    for shoes in torch.randperm(2 * SHOES).view(-1, 128):  # each shoe twice
        estimates, _ = counter(cards[shoes % SHOES])
        errors = (estimates - PERCENT * rewards[shoes % SHOES]) * played[shoes % SHOES]
        optimizer.zero_grad()
        (errors**2).mean().backward()
        nn.utils.clip_grad_norm_(counter.parameters(), 1)
        optimizer.step()
counter.requires_grad_(False)


def bets_for(edges: np.ndarray, rate: float) -> np.ndarray:
    return np.array(np.clip(np.rint(rate * edges), BETS[0], BETS[-1]), int)


def merit(rate: float) -> float:
    """The mean win over its spread, if the guesses are right."""
    placed = bets_for(edges, rate)
    return float(np.mean(placed * edges) / np.sqrt(np.mean(placed**2)))


edges = counter(cards)[0][played > 0].numpy()
RATE = max(np.geomspace(1, 30, 40).tolist(), key=merit)
print(f"Trained in {time.perf_counter() - began:.0f} s. It bets {RATE:.1f} for each 1% of edge.")

# Judge it beside a person's way: the same play, with bets by the Hi-Lo true count.
basic, hilo = agents.load("basic", bets=BETS), agents.load("hilo", bets=BETS)


class Learned:
    """bjenv keeps each row at one table, and hands `state` back."""

    observation_space = envs.single_observation_space

    def predict(self, seen: np.ndarray, state: Any = None) -> tuple[np.ndarray, Any]:
        memory, unread = state or (torch.zeros(len(seen), UNITS), torch.zeros(len(seen), 10))
        anew, betting = (torch.tensor(seen[:, entry] > 0) for entry in (SHUFFLED, BETTING))
        memory[anew], unread[anew] = 0, 0
        unread += torch.tensor(seen[:, SEEN])
        actions = basic.predict(seen)[0]
        if betting.any():
            edges, memory[betting] = counter(unread[betting, None], memory[None, betting])
            unread[betting] = 0
            actions[betting.numpy()] += bets_for(edges[:, 0].numpy(), RATE) - BETS[0]
        return actions, (memory, unread)


class HiLoRamp:
    def predict(self, seen: np.ndarray) -> np.ndarray:
        bets, moves = hilo.predict(seen)[0], basic.predict(seen)[0]
        return np.array(np.where(seen[:, BETTING] > 0, bets, moves))


ramp, learned = agents.evaluate(
    [HiLoRamp(), Learned()], rounds=options.rounds, bets=BETS, regret_shoes=0
)
for result in (ramp, learned):
    print(f"{result.agent}: SCORE {result.score:.1f} ± {result.score_stderr:.1f}")
if (gap := learned.difference) and gap.score_stderr:
    print(f"On the same shoes: {gap.score:+.2f} ± {gap.score_stderr:.2f}")

# Its tags: what one more card of each value, in the tenth round, does to its guess ten rounds on.
usual = counter(cards[:, :20])[0][:, -1].mean()
tags = np.zeros(10)
for value in range(10):
    more = cards[:, :20].clone()
    more[:, 10, value] += 1
    tags[value] = counter(more)[0][:, -1].mean() - usual
hi_lo, per_deck = np.array(bjenv.COUNTING_SYSTEMS["hi-lo"].tags), np.array([4] * 9 + [16])
tags -= np.average(tags, weights=per_deck)  # any card also makes the shoe shorter
tags *= np.sqrt(per_deck @ hi_lo**2 / (per_deck @ tags**2))  # to Hi-Lo's scale
print("Tags, ace first:", " ".join(f"{tag:+.2f}" for tag in tags))

figure, axes = plt.subplots(figsize=(7, 3.5), layout="constrained")
axes.bar(np.arange(10) - 0.2, tags, 0.4, label="learned")
axes.bar(np.arange(10) + 0.2, hi_lo, 0.4, label="Hi-Lo", color="silver")
axes.axhline(0, color="black", linewidth=0.8)
axes.set_xticks(range(10), ["A", *map(str, range(2, 11))])
axes.set(xlabel="Card", ylabel="Tag", title="The count that the network found")
axes.legend(frameon=False)
figure.savefig(options.out, dpi=110)
print(f"Wrote {options.out}")
