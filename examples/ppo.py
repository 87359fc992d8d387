"""PPO in plain torch, on the vector env: it learns to play with flat bets.

    python examples/ppo.py
    python examples/ppo.py --luck-free

The network is an ordinary `Sequential`, which bjenv evaluates, exports and seats as it is.
"""

import argparse
import shlex

import gymnasium as gym
import torch
from gymnasium.vector import AutoresetMode
from torch import nn

import agents
import bjenv

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--updates", type=int, default=200, help="each of 65,536 steps")
parser.add_argument("--luck-free", action="store_true", help="take the luck out of the rewards")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--out", default="ppo-example.safetensors")
options = parser.parse_args()

TABLES, STEPS, BATCH = 4096, 16, 4096
LEARNING_RATE, GAE_LAMBDA, CLIP, ENTROPY = 3e-3, 0.5, 0.2, 0.05
RULES, BETS = "standard", [1]

torch.manual_seed(options.seed)
torch.set_num_threads(1)  # the networks are too small to gain from more
# By default a finished table spends its next step on a reset: 30% of the samples would be dummies.
envs = gym.make_vec(
    "bjenv/Blackjack-v1",
    TABLES,
    rules=RULES,
    bets=BETS,
    observe="hand",
    luck_free=options.luck_free,
    autoreset_mode=AutoresetMode.SAME_STEP,
)
observations, infos = envs.reset(seed=options.seed * TABLES)
entries, actions = observations.shape[1], len(bjenv.Action) + len(BETS)


def network(outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(entries, 128), nn.ReLU(), nn.Linear(128, 64), nn.ReLU(), nn.Linear(64, outputs)
    )


actor, critic = network(actions), network(1)
optimizer = torch.optim.Adam([*actor.parameters(), *critic.parameters()])


def policy(seen: torch.Tensor, legal: torch.Tensor) -> torch.Tensor:
    """The log-probability of each action. An illegal one has next to none."""
    return torch.log_softmax(actor(seen).masked_fill(~legal, -1e9), dim=-1)


for update in range(1, options.updates + 1):
    left = 1 - (update - 1) / options.updates
    optimizer.param_groups[0]["lr"] = LEARNING_RATE * left

    # Play.
    steps = []
    with torch.no_grad():
        for _ in range(STEPS):
            seen, legal = torch.tensor(observations), torch.tensor(infos["action_mask"]).bool()
            logs = policy(seen, legal)
            chosen = torch.multinomial(logs.exp(), 1)
            observations, won, ended, _, infos = envs.step(chosen[:, 0].numpy())
            outcome = torch.tensor(won).float(), torch.tensor(ended)
            steps.append((seen, legal, chosen, logs.gather(1, chosen)[:, 0], *outcome))
        seen, legal, chosen, old_logs, rewards, ends = map(torch.stack, zip(*steps, strict=True))
        values = critic(torch.cat([seen, torch.tensor(observations)[None]]))[..., 0]

    # How much better than expected each action did. A round is short, so there is no discount.
    advantages, later = torch.zeros_like(rewards), torch.zeros(TABLES)
    for step in reversed(range(STEPS)):
        later = rewards[step] + ~ends[step] * (values[step + 1] + GAE_LAMBDA * later) - values[step]
        advantages[step] = later
    samples = seen, legal, chosen, old_logs, advantages, advantages + values[:-1]

    # Learn, from each sample once.
    for batch in torch.randperm(TABLES * STEPS).view(-1, BATCH):
        seen, legal, chosen, old_logs, gain, target = (s.flatten(0, 1)[batch] for s in samples)
        logs = policy(seen, legal)
        ratio = (logs.gather(1, chosen)[:, 0] - old_logs).exp()
        surrogate = torch.minimum(ratio * gain, ratio.clamp(1 - CLIP, 1 + CLIP) * gain)
        entropy = -(logs.exp() * logs).sum(dim=1)
        error = critic(seen)[:, 0] - target
        optimizer.zero_grad()
        (error**2 / 2 - surrogate - ENTROPY * left * entropy).mean().backward()
        optimizer.step()

    if update % max(options.updates // 8, 1) == 0:
        now = agents.evaluate(actor, RULES, bets=BETS, regret_shoes=0)
        print(f"{update * TABLES * STEPS:>11,} steps: {now.flat_mean:+.2%} ± {now.flat_stderr:.2%}")

rounds = min(5000 * options.updates, 1_000_000)
for result in agents.evaluate([actor, "basic"], RULES, rounds, bets=BETS, seed=1, regret_shoes=0):
    print(f"{result.agent}: {result.flat_mean:+.3%} ± {result.flat_stderr:.3%} a round")
path = agents.export(actor, options.out, RULES, BETS)
print(f"Play with it: python play.py --agent {shlex.quote(str(path))}")
