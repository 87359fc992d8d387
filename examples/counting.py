"""Train an LSTM by PPO to play, insure and bet on `Memory-v0`, and draw the count that it found.

    python examples/counting.py

The network is shown each card once, as it is dealt, and is told nothing about a deck. To bet well,
it must find for itself which cards matter, and keep track of them through a shoe of some 44 rounds.
It learns from luck-free rewards, unless you pass `--no-luck-free`.
"""

import argparse
import os
import shlex
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor, nn

import agents
import bjenv

N_ENVS = 512  # each plays one shoe between updates
N_STEPS = 108  # most shoes are over by then
N_EPOCHS = 2
MINIBATCH_SHOES = 16
MEMORY_SIZE = 16
# These three are annealed linearly to 0.
LEARNING_RATE = 2e-3
LSTM_LEARNING_RATE = 3e-4  # a change in its weights adds up over a hundred steps
ENT_COEF = 0.3  # with less, the policy settles on the smallest bet before a raise can pay
VF_COEF = 0.5
CLIP_RANGE = 0.2
MAX_GRAD_NORM = 0.5
REWARD_SCALE = 4
WEIGHTS = Path("counting.pt")

TASK = gym.make("bjenv/Memory-v0")
NAMES = TASK.get_wrapper_attr("observation_names")
HAND = slice(NAMES.index("seen_ace"))  # the entries about the round under way
SEEN_CARDS = slice(NAMES.index("seen_ace"), NAMES.index("seen_10") + 1)
BETTING, SHUFFLED = NAMES.index("phase_bet"), NAMES.index("shuffled")
N_ACTIONS = len(bjenv.Action) + len(TASK.get_wrapper_attr("bets"))


def mlp(first: int, second: int, outputs: int) -> nn.Sequential:
    """Return a network with two hidden layers that reads the hand and the memory."""
    return nn.Sequential(
        nn.Linear(HAND.stop + MEMORY_SIZE, first),
        nn.ReLU(),
        nn.Linear(first, second),
        nn.ReLU(),
        nn.Linear(second, outputs),
    )


class Counter(nn.Module):
    """An actor and a critic, which share an LSTM that reads the cards."""

    observation_space = TASK.observation_space  # this tells bjenv what to show it

    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(10, MEMORY_SIZE)
        self.actor, self.critic = mlp(128, 64, N_ACTIONS), mlp(64, 32, 1)
        # It must remember for a whole shoe, so it starts with little feedback, and with a forget
        # gate that keeps nearly everything.
        with torch.no_grad():
            self.lstm.get_parameter("weight_hh_l0").mul_(0.1)
            self.lstm.get_parameter("bias_ih_l0").zero_()
            self.lstm.get_parameter("bias_hh_l0").zero_()[MEMORY_SIZE : 2 * MEMORY_SIZE] = 6

    def forward(self, obs: Tensor, state: Any = None) -> tuple[Tensor, Any]:
        """Return the inputs of the actor and the critic for `obs`, [step, env], and the state."""
        # Small inputs keep the cells from saturating, and the outputs are scaled up again.
        memory, state = self.lstm(0.1 * obs[..., SEEN_CARDS], state)
        return torch.cat([obs[..., HAND], 8 * memory], dim=-1), state

    def log_probs(self, features: Tensor, masks: Tensor) -> Tensor:
        """Return the log-probability of every action. Illegal actions get next to none."""
        return torch.log_softmax(self.actor(features).masked_fill(~masks, -50), dim=-1)

    @torch.no_grad()
    def predict(self, observations: np.ndarray, state: Any, action_masks: np.ndarray) -> Any:
        """Return the best legal actions and the next state, for `agents.evaluate` and the game."""
        obs = torch.tensor(observations)[None]
        if state is not None:
            state = tuple(part * (1 - obs[..., SHUFFLED, None]) for part in state)
        (features,), state = self(obs, state)
        return np.where(action_masks, self.actor(features), -np.inf).argmax(axis=1), state


class Shoes(NamedTuple):
    """What happened in a shoe of each env. Each tensor is indexed by [step, env]."""

    obs: Tensor
    masks: Tensor
    actions: Tensor
    log_probs: Tensor
    values: Tensor
    rewards: Tensor
    in_shoe: Tensor  # False for the steps that an env took after its shoe had ended


@torch.no_grad()
def play_shoes(agent: Counter, envs: gym.vector.VectorEnv[Any, Any, Any], seed: int) -> Shoes:
    """Play a new shoe in each env, with actions drawn from the policy."""
    next_obs, infos = envs.reset(seed=seed)
    state, in_shoe, steps = None, torch.ones(envs.num_envs, dtype=torch.bool), []
    for _ in range(N_STEPS):
        obs, masks = torch.tensor(next_obs), torch.tensor(infos["action_mask"]).bool()
        (features,), state = agent(obs[None], state)
        log_probs = agent.log_probs(features, masks)
        actions = torch.multinomial(log_probs.exp(), 1)
        next_obs, rewards, terminated, _, infos = envs.step(actions[:, 0].numpy())
        chosen, values = log_probs.gather(1, actions)[:, 0], agent.critic(features)[:, 0]
        steps.append((obs, masks, actions, chosen, values, torch.tensor(rewards).float(), in_shoe))
        in_shoe = in_shoe & ~torch.tensor(terminated)
    return Shoes(*map(torch.stack, zip(*steps, strict=True)))


def round_returns(shoes: Shoes) -> tuple[Tensor, Tensor]:
    """Return the reward of each step's round, and whether that round was finished in its shoe.

    A decision has next to no effect on later rounds, whose rewards would only add noise.
    """
    returns, is_finished = torch.zeros_like(shoes.rewards), torch.zeros_like(shoes.in_shoe)
    for step in reversed(range(N_STEPS - 1)):
        is_last = shoes.obs[step + 1, :, BETTING] > 0
        returns[step] = torch.where(is_last, REWARD_SCALE * shoes.rewards[step], returns[step + 1])
        is_finished[step] = is_last | is_finished[step + 1]
    return returns, is_finished & shoes.in_shoe


def train(rounds: int, seed: int, luck_free: bool = True) -> Iterator[tuple[int, Counter]]:
    """Train on up to this many rounds. After each update, yield the rounds dealt and the agent."""
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    envs = gym.make_vec("bjenv/Memory-v0", N_ENVS, luck_free=luck_free, autoreset_mode="SameStep")
    agent = Counter()
    optimizer = torch.optim.Adam(
        [*agent.actor.parameters(), *agent.critic.parameters()], fused=True
    )
    optimizer.add_param_group({"params": agent.lstm.parameters()})
    dealt = 0
    while True:
        shoes = play_shoes(agent, envs, int(rng.integers(2**63)))
        remaining = 1 - dealt / rounds
        dealt += int(shoes.obs[..., BETTING].sum())
        if dealt > rounds:
            return
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * remaining
        optimizer.param_groups[1]["lr"] = LSTM_LEARNING_RATE * remaining
        returns, is_used = round_returns(shoes)
        advantages = returns - shoes.values

        order = torch.cat([torch.randperm(N_ENVS) for _ in range(N_EPOCHS)])
        for batch in order.view(-1, MINIBATCH_SHOES):
            features, _ = agent(shoes.obs[:, batch])
            log_probs = agent.log_probs(features, shoes.masks[:, batch])
            chosen = log_probs.gather(2, shoes.actions[:, batch])[..., 0]
            ratio = (chosen - shoes.log_probs[:, batch]).exp()
            clipped_ratio = ratio.clamp(1 - CLIP_RANGE, 1 + CLIP_RANGE)
            gain = torch.minimum(ratio * advantages[:, batch], clipped_ratio * advantages[:, batch])
            entropy = -(log_probs.exp() * log_probs).sum(dim=2)
            value_loss = (agent.critic(features)[..., 0] - returns[:, batch]) ** 2
            losses = VF_COEF * value_loss - gain - ENT_COEF * remaining * entropy
            optimizer.zero_grad()
            losses[is_used[:, batch]].mean().backward()
            nn.utils.clip_grad_norm_(agent.parameters(), MAX_GRAD_NORM)
            optimizer.step()
        yield dealt, agent


@torch.no_grad()
def learned_tags(agent: Counter) -> np.ndarray:
    """Return the network's count, ace first, on the scale of Hi-Lo's tags.

    A card is shown early in a shoe, and its tag is how that changes the critic's later values.
    """
    envs = gym.make_vec("bjenv/Memory-v0", N_ENVS, autoreset_mode="SameStep")
    obs = play_shoes(agent, envs, seed=0).obs[:70]
    tags = np.zeros(10)
    for card in range(10):
        with_card = obs.clone()
        with_card[20, :, SEEN_CARDS.start + card] += 1
        values = agent.critic(agent(with_card)[0])
        tags[card] = values[30:][obs[30:, :, BETTING] > 0].mean()
    # Any card also makes the shoe shorter, so that common effect is removed.
    cards_per_deck, hilo = np.array([4] * 9 + [16]), bjenv.COUNTING_SYSTEMS["hi-lo"].tags
    tags -= np.average(tags, weights=cards_per_deck)
    return np.array(tags * np.sqrt(cards_per_deck @ np.square(hilo) / (cards_per_deck @ tags**2)))


def draw_tags(tags: np.ndarray, path: str) -> None:
    """Draw the network's tags beside Hi-Lo's."""
    import matplotlib.pyplot as plt  # the game loads this file too, and does not need it

    figure, axes = plt.subplots(figsize=(7, 3.5), layout="constrained")
    hilo = bjenv.COUNTING_SYSTEMS["hi-lo"].tags
    axes.bar(np.arange(10) - 0.2, tags, 0.4, label="learned")
    axes.bar(np.arange(10) + 0.2, hilo, 0.4, label="Hi-Lo", color="silver")
    axes.axhline(0, color="black", linewidth=0.8)
    axes.set_xticks(range(10), ["A", *map(str, range(2, 11))])
    axes.set(xlabel="Card", ylabel="Tag", title="The count that the network found")
    axes.legend(frameon=False)
    figure.savefig(path, dpi=110)


def main() -> None:
    """Train the agent, save it, compare it with a card counter and draw its count."""
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--rounds", type=int, default=20_000_000, help="rounds of training")
    add("--luck-free", action=argparse.BooleanOptionalAction, default=True)
    add("--seed", type=int, default=0)
    add("--out", default="counting.png")
    args = parser.parse_args()
    if args.rounds < N_ENVS * N_STEPS:
        parser.error(f"--rounds must be at least {N_ENVS * N_STEPS}")
    if WEIGHTS.exists():
        parser.error(f"training would replace {WEIGHTS}; move or delete it first")
    torch.set_num_threads(1)  # The network is too small to gain from more threads.

    start = time.perf_counter()
    for update, (rounds, agent) in enumerate(train(args.rounds, args.seed, args.luck_free), 1):  # noqa: B007
        if update % 50 == 0:
            print(f"{rounds:>11,} rounds, {time.perf_counter() - start:.0f} s", flush=True)
    torch.save(agent.state_dict(), WEIGHTS)

    rounds = args.rounds // 4
    for result in agents.evaluate([agent, "hilo"], task="memory", rounds=rounds, regret_shoes=0):
        print(f"{result.agent}: {result.task_return:+.3f} ± {result.task_return_stderr:.3f} a shoe")
    tags = learned_tags(agent)
    print("Tags, ace first:", " ".join(f"{tag:+.2f}" for tag in tags))
    draw_tags(tags, args.out)
    print(f"Wrote {WEIGHTS} and {args.out}")
    reference = shlex.quote(f"{os.path.relpath(__file__)}:lstm")
    print(f"Play with it: python play.py --agent {reference} --rules standard")


if __name__ == "__main__":
    main()
elif WEIGHTS.exists():  # `--agent examples/counting.py:lstm` runs this file, and takes that name
    lstm = Counter()
    lstm.load_state_dict(torch.load(WEIGHTS))
