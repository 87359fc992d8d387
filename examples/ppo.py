"""Learn to play with flat bets by PPO, in plain torch on the vector env.

    python examples/ppo.py
    python examples/ppo.py --luck-free

By default the agent learns from the rounds' real results. With `--luck-free`, a control variate
removes the luck of the cards from the rewards.

The actor is an ordinary `nn.Sequential`, which bjenv evaluates and exports without a wrapper.
"""

import argparse
import shlex

import gymnasium as gym
import torch
from gymnasium.vector import AutoresetMode
from torch import nn

import agents
import bjenv

RULES = "standard"
BETS = [1]
N_ENVS = 4096
N_STEPS = 16  # for each env, between updates
BATCH_SIZE = 4096
LEARNING_RATE = 3e-3  # annealed linearly to 0
ENT_COEF = 0.05  # annealed linearly to 0
GAE_LAMBDA = 0.5
CLIP_RANGE = 0.2

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--updates", type=int, default=200, help="PPO updates, of 65,536 steps each")
parser.add_argument("--luck-free", action="store_true", help="take the luck out of the rewards")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--out", default="ppo-example.safetensors")
args = parser.parse_args()

torch.manual_seed(args.seed)
torch.set_num_threads(1)  # The networks are too small to gain from more threads.

# With the default autoreset mode, an env spends the step after each episode on its reset, and 30%
# of the samples would be such dummy steps.
envs = gym.make_vec(
    "bjenv/Blackjack-v1",
    N_ENVS,
    rules=RULES,
    bets=BETS,
    observe="hand",
    luck_free=args.luck_free,
    autoreset_mode=AutoresetMode.SAME_STEP,
)
next_obs, infos = envs.reset(seed=args.seed * N_ENVS)
obs_size = next_obs.shape[1]
n_actions = len(bjenv.Action) + len(BETS)


def mlp(outputs: int) -> nn.Sequential:
    """Return a network with two hidden layers that reads an observation."""
    return nn.Sequential(
        nn.Linear(obs_size, 128), nn.ReLU(), nn.Linear(128, 64), nn.ReLU(), nn.Linear(64, outputs)
    )


actor = mlp(n_actions)
critic = mlp(1)
optimizer = torch.optim.Adam([*actor.parameters(), *critic.parameters()])


def masked_log_probs(obs: torch.Tensor, masks: torch.Tensor) -> torch.Tensor:
    """Return the log-probability of every action. Illegal actions get a probability of 0."""
    return torch.log_softmax(actor(obs).masked_fill(~masks, -1e9), dim=-1)


# The rollout buffer, indexed by [step, env].
obs = torch.zeros(N_STEPS, N_ENVS, obs_size)
masks = torch.zeros(N_STEPS, N_ENVS, n_actions, dtype=torch.bool)
actions = torch.zeros(N_STEPS, N_ENVS, 1, dtype=torch.long)
old_log_probs = torch.zeros(N_STEPS, N_ENVS)
rewards = torch.zeros(N_STEPS, N_ENVS)
dones = torch.zeros(N_STEPS, N_ENVS, dtype=torch.bool)

for update in range(1, args.updates + 1):
    progress_remaining = 1 - (update - 1) / args.updates
    optimizer.param_groups[0]["lr"] = LEARNING_RATE * progress_remaining

    # Collect a rollout.
    with torch.no_grad():
        for step in range(N_STEPS):
            obs[step] = torch.tensor(next_obs)
            masks[step] = torch.tensor(infos["action_mask"])
            log_probs = masked_log_probs(obs[step], masks[step])
            actions[step] = torch.multinomial(log_probs.exp(), 1)
            old_log_probs[step] = log_probs.gather(1, actions[step])[:, 0]
            next_obs, reward, terminated, _, infos = envs.step(actions[step, :, 0].numpy())
            rewards[step] = torch.tensor(reward)
            dones[step] = torch.tensor(terminated)
        values = critic(torch.cat([obs, torch.tensor(next_obs)[None]]))[..., 0]

    # Estimate the advantages by GAE. An episode is one short round, so there is no discount.
    advantages = torch.zeros(N_STEPS, N_ENVS)
    gae = torch.zeros(N_ENVS)
    for step in reversed(range(N_STEPS)):
        next_return = ~dones[step] * (values[step + 1] + GAE_LAMBDA * gae)
        gae = rewards[step] + next_return - values[step]
        advantages[step] = gae
    returns = advantages + values[:-1]

    # Optimize for one epoch.
    for indices in torch.randperm(N_STEPS * N_ENVS).view(-1, BATCH_SIZE):
        batch = torch.unravel_index(indices, (N_STEPS, N_ENVS))
        log_probs = masked_log_probs(obs[batch], masks[batch])
        ratio = (log_probs.gather(1, actions[batch])[:, 0] - old_log_probs[batch]).exp()
        clipped_ratio = ratio.clamp(1 - CLIP_RANGE, 1 + CLIP_RANGE)
        policy_loss = -torch.minimum(ratio * advantages[batch], clipped_ratio * advantages[batch])
        entropy = -(log_probs.exp() * log_probs).sum(dim=1)
        value_loss = (critic(obs[batch])[:, 0] - returns[batch]) ** 2 / 2
        loss = (value_loss + policy_loss - ENT_COEF * progress_remaining * entropy).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    if update % max(args.updates // 8, 1) == 0:
        rounds = min(1000 * args.updates, 200_000)
        result = agents.evaluate(actor, RULES, rounds, bets=BETS, regret_shoes=0)
        steps = update * N_STEPS * N_ENVS
        print(f"{steps:>11,} steps: {result.flat_mean:+.2%} ± {result.flat_stderr:.2%}")

# Compare the actor with basic strategy on the same shoes, and save it.
rounds = min(5000 * args.updates, 1_000_000)
for result in agents.evaluate([actor, "basic"], RULES, rounds, bets=BETS, seed=1, regret_shoes=0):
    print(f"{result.agent}: {result.flat_mean:+.3%} ± {result.flat_stderr:.3%} a round")
path = agents.export(actor, args.out, RULES, BETS)
print(f"Play with it: python play.py --agent {shlex.quote(str(path))}")
