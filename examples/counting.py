"""Train a small recurrent network to count cards, from the cards and the rewards alone.

    python examples/counting.py

Basic strategy plays the hands. Before each bet, the network reads the cards of the last round and
predicts the next round's reward, which is the player's edge. It is given no counting system, and
it bets in proportion to its prediction.

It trains on luck-free rewards, from which a control variate has removed the luck of the cards.
Those rewards are shaped by optimal values: their expectation is that of the real results, but one
of them is about as informative as a hundred real results.
"""

import argparse
import time
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import matplotlib.pyplot as plt
import numpy as np
import torch
from torch import nn

import agents
import bjenv

N_BATCHES = 80
N_SHOES = 2048  # in each batch, one for each env
MAX_ROUNDS = 60  # in a shoe
N_EPOCHS = 2  # over each batch
MINIBATCH_SHOES = 128
HIDDEN_SIZE = 16
LEARNING_RATE = 1e-2  # annealed linearly to 0
REWARD_SCALE = 100  # The network predicts in percent of the bet.
BETS = np.arange(1, 9)
HILO_TAGS = np.array(bjenv.COUNTING_SYSTEMS["hi-lo"].tags)

envs = gym.make_vec(
    "bjenv/Blackjack-v1", N_SHOES, observe="cards", episode="shoe", bets=[1], luck_free=True
)
assert isinstance(envs, bjenv.BlackjackVectorEnv)
names = envs.observation_names
SEEN_CARDS = slice(names.index("seen_ace"), names.index("seen_10") + 1)
BETTING = names.index("phase_bet")
SHUFFLED = names.index("shuffled")
flat_basic = agents.load("basic", bets=[1])
basic = agents.load("basic", bets=BETS)
hilo = agents.load("hilo", bets=BETS)


def play_shoes(seed: int) -> tuple[torch.Tensor, ...]:
    """Play one shoe in each env by basic strategy.

    Returns:
        Three tensors, indexed by [shoe, round]: ten counts of the cards shown since the previous
        bet, the round's reward, and a mask that is 1 for the rounds that were played.
    """
    cards = np.zeros((N_SHOES, MAX_ROUNDS + 1, 10))
    rewards = np.zeros((N_SHOES, MAX_ROUNDS + 1))
    bets_made = np.zeros(N_SHOES, int)
    active = np.arange(N_SHOES)  # the envs that have not finished their shoe
    obs, _ = envs.reset(seed=seed)
    while len(active):
        cards[active, bets_made[active]] += obs[active, SEEN_CARDS]
        bets_made[active] += obs[active, BETTING] > 0
        obs, reward, terminated, _, _ = envs.step(flat_basic.predict(obs)[0])
        rewards[active, bets_made[active] - 1] += reward[active]
        active = active[~terminated[active] & (bets_made[active] < MAX_ROUNDS)]
    length = bets_made.max()
    played = np.arange(length) < np.minimum(bets_made, MAX_ROUNDS - 1)[:, None]
    return tuple(torch.tensor(array[:, :length]).float() for array in (cards, rewards, played))


class EdgeNetwork(nn.Module):
    """A GRU that predicts each round's reward from the cards shown before it."""

    def __init__(self) -> None:
        super().__init__()
        self.gru = nn.GRU(10, HIDDEN_SIZE, batch_first=True)
        self.head = nn.Sequential(nn.Linear(HIDDEN_SIZE, 32), nn.Tanh(), nn.Linear(32, 1))
        # A shoe lasts over 40 rounds, so the update gate starts with a bias to keep the state.
        with torch.no_grad():
            self.gru.get_parameter("bias_hh_l0")[HIDDEN_SIZE : 2 * HIDDEN_SIZE] = 4

    def forward(
        self, cards: torch.Tensor, hidden: torch.Tensor | None = None
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Return the edges in percent, with shape [shoe, round], and the last hidden state."""
        states, _ = self.gru(cards / 4, hidden)
        return self.head(states)[..., 0], states[:, -1]


def bet_amounts(edges: np.ndarray, scale: float) -> np.ndarray:
    """Return the allowed bet that is nearest to `scale` times each edge."""
    return np.array(np.clip(np.rint(scale * edges), BETS[0], BETS[-1]), int)


class Learned:
    """A recurrent policy that bets by the network's predictions.

    It bets the multiple of the predicted edge that has the best SCORE on a sample of `edges`.
    """

    observation_space = envs.single_observation_space

    def __init__(self, network: EdgeNetwork, edges: np.ndarray) -> None:
        def sharpe_ratio(scale: float) -> float:
            amounts = bet_amounts(edges, scale)
            return float(np.mean(amounts * edges) / np.sqrt(np.mean(amounts**2)))

        self.network = network
        self.bet_scale = max(np.geomspace(1, 30, 40).tolist(), key=sharpe_ratio)

    @torch.no_grad()
    def predict(self, obs: np.ndarray, state: Any = None) -> tuple[np.ndarray, Any]:
        """Return the actions and the next state, which `agents.evaluate` passes to the next call.

        The state has one row for each env: the GRU's hidden state, and the cards shown since the
        last bet.
        """
        if state is None:
            state = torch.zeros(len(obs), HIDDEN_SIZE), torch.zeros(len(obs), 10)
        hidden, new_cards = state
        shuffled = torch.tensor(obs[:, SHUFFLED] > 0)
        hidden[shuffled] = 0
        new_cards[shuffled] = 0
        new_cards += torch.tensor(obs[:, SEEN_CARDS])

        actions = basic.predict(obs)[0]
        betting = torch.tensor(obs[:, BETTING] > 0)
        if betting.any():
            edges, hidden[betting] = self.network(new_cards[betting, None], hidden[None, betting])
            new_cards[betting] = 0
            # Basic strategy chose the smallest bet, and each later action bets one unit more.
            amounts = bet_amounts(edges[:, 0].numpy(), self.bet_scale)
            actions[betting.numpy()] += amounts - BETS[0]
        return actions, (hidden, new_cards)


class HiLoRamp:
    """A policy that bets by the Hi-Lo true count."""

    def predict(self, obs: np.ndarray) -> np.ndarray:
        """Return the action of `hilo` where a bet is due, and that of `basic` elsewhere."""
        bets = hilo.predict(obs)[0]
        moves = basic.predict(obs)[0]
        return np.array(np.where(obs[:, BETTING] > 0, bets, moves))


def train(batches: int, seed: int) -> Iterator[tuple[int, Learned]]:
    """Train by regression on each round's reward.

    Yields:
        After each batch, the number of rounds so far and the policy.
    """
    torch.manual_seed(seed)
    network = EdgeNetwork()
    optimizer = torch.optim.Adam(network.parameters())
    rounds = 0
    for batch in range(batches):
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * (1 - batch / batches)
        cards, rewards, played = play_shoes((seed * batches + batch) * N_SHOES)
        order = torch.randperm(N_EPOCHS * N_SHOES) % N_SHOES
        for shoes in order.view(-1, MINIBATCH_SHOES):
            predictions, _ = network(cards[shoes])
            errors = (predictions - REWARD_SCALE * rewards[shoes]) * played[shoes]
            optimizer.zero_grad()
            (errors**2).mean().backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1)
            optimizer.step()
        rounds += int(played.sum())
        with torch.no_grad():
            edges = network(cards)[0][played > 0].numpy()
        yield rounds, Learned(network, edges)


@torch.no_grad()
def learned_tags(network: EdgeNetwork) -> np.ndarray:
    """Return the network's tags, ace first, on the scale of Hi-Lo's.

    A card is added halfway through the first 20 rounds, and its tag is how the last prediction
    changes.
    """
    cards = play_shoes(seed=0)[0][:, :20]
    baseline = network(cards)[0][:, -1].mean()
    tags = np.zeros(10)
    for card in range(10):
        with_card = cards.clone()
        with_card[:, 10, card] += 1
        tags[card] = network(with_card)[0][:, -1].mean() - baseline
    # Any card also makes the shoe shorter, so that common effect is removed.
    cards_per_deck = np.array([4] * 9 + [16])
    tags -= np.average(tags, weights=cards_per_deck)
    return np.array(tags * np.sqrt(cards_per_deck @ HILO_TAGS**2 / (cards_per_deck @ tags**2)))


def main() -> None:
    """Train the network, compare its bets with a human counter's, and draw its tags."""
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--batches", type=int, default=N_BATCHES, help="batches, of 2,048 new shoes each")
    add("--rounds", type=int, default=10_000_000, help="rounds of the final evaluation")
    add("--seed", type=int, default=0)
    add("--out", default="counting.png")
    args = parser.parse_args()
    torch.set_num_threads(1)  # The network is too small to gain from more threads.

    start = time.perf_counter()
    *_, (_, policy) = train(args.batches, args.seed)
    seconds = time.perf_counter() - start
    print(f"Trained in {seconds:.0f} s, on luck-free rewards, which are shaped by optimal values.")
    print(f"It bets {policy.bet_scale:.1f} for each 1% of edge.")

    # Basic strategy plays the hands for both.
    ramp, learned = agents.evaluate(
        [HiLoRamp(), policy], rounds=args.rounds, bets=BETS, regret_shoes=0
    )
    for result in (ramp, learned):
        print(f"{result.agent}: SCORE {result.score:.1f} ± {result.score_stderr:.1f}")
    difference = learned.difference
    if difference and difference.score_stderr:
        print(f"On the same shoes: {difference.score:+.2f} ± {difference.score_stderr:.2f}")

    tags = learned_tags(policy.network)
    print("Tags, ace first:", " ".join(f"{tag:+.2f}" for tag in tags))
    figure, axes = plt.subplots(figsize=(7, 3.5), layout="constrained")
    axes.bar(np.arange(10) - 0.2, tags, 0.4, label="learned")
    axes.bar(np.arange(10) + 0.2, HILO_TAGS, 0.4, label="Hi-Lo", color="silver")
    axes.axhline(0, color="black", linewidth=0.8)
    axes.set_xticks(range(10), ["A", *map(str, range(2, 11))])
    axes.set(xlabel="Card", ylabel="Tag", title="The count that the network found")
    axes.legend(frameon=False)
    figure.savefig(args.out, dpi=110)
    print(f"Wrote {args.out}")


if __name__ == "__main__":
    main()
