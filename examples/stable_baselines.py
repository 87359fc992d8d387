"""Train Stable-Baselines3's MaskablePPO to play, insure and bet better than a Hi-Lo counter.

    python examples/stable_baselines.py

It learns from luck-free rewards, which have the mean of the real results and far less noise.
"""

import argparse

import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.utils import LinearSchedule

import agents
from bjenv.sb3 import BlackjackVecEnv, StandardizedFeatures

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--steps", type=int, default=25_000_000, help="steps of training")
parser.add_argument("--n-envs", type=int, default=2048)
parser.add_argument("--rounds", type=int, default=5_000_000, help="rounds of the evaluation")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--out", default="maskable-ppo.safetensors")
args = parser.parse_args()

torch.set_num_threads(1)  # The networks are too small to gain from more threads.


class AnnealEntropy(BaseCallback):
    """Lowers the entropy bonus to 0. Early on, it keeps the policy trying the larger bets."""

    def _on_step(self) -> bool:
        assert isinstance(self.model, MaskablePPO)
        self.model.ent_coef = 0.06 * max(1 - self.num_timesteps / args.steps, 0)
        return True


# Without risk aversion, the policy that earns most would bet the maximum at the slightest edge.
envs = BlackjackVecEnv(args.n_envs, luck_free=True, risk_aversion=1 / 700)
model = MaskablePPO(
    "MlpPolicy",
    envs,
    learning_rate=LinearSchedule(3e-3, 0, 1),
    n_steps=32,
    batch_size=2 * args.n_envs,
    n_epochs=1,
    gamma=1,  # An episode is one round.
    gae_lambda=1,  # A luck-free reward depends on all of it.
    policy_kwargs={
        "features_extractor_class": StandardizedFeatures,
        "net_arch": {"pi": [128, 64], "vf": [64, 64]},
        "activation_fn": torch.nn.ReLU,
    },
    seed=args.seed,
)
model.learn(args.steps, AnnealEntropy())

for result in agents.evaluate([model, "hilo"], rounds=args.rounds, regret_shoes=0):
    print(
        f"{result.agent}: SCORE {result.score:.1f} ± {result.score_stderr:.1f}, "
        f"flat bets {result.flat_mean:+.3%} ± {result.flat_stderr:.3%}"
    )
print(f"Wrote {agents.export(model, args.out)}, which play.py takes as --agent")
