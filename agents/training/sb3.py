"""The learner for Stable-Baselines3's algorithms: a stock model, in `learn`, on the public env."""

import dataclasses
import io
import itertools
import math
import pkgutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import configure
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvObs, VecEnvStepReturn

from agents.policies.external import ExternalAgent, ExternalPolicy
from agents.policies.sb3_models import TrainingEnv, record_game
from agents.simulator.run import Stream, chunk_keys
from agents.storage.files import write_atomically
from agents.storage.schema import CurvePoint
from agents.training.algorithms import ALGORITHMS
from agents.training.config import TrainingConfig
from agents.training.export import network_arrays
from agents.workers import Workers
from bjenv.engine.jit import Array
from bjenv.engine.state import BETTING, FIRST_BET
from bjenv.envs.core import core_of
from bjenv.envs.observation import PHASE_OFFSET
from bjenv.sb3 import BlackjackVecEnv, StandardizedFeatures

_STAGES = 24
_STEPS_PER_ROUND = 2.3  # an estimate for the first stage
# After a stage, the greedy policy plays this fraction of the stage's rounds for the learning curve.
_TEST_FRACTION = 0.04
_TEST_ROUNDS_PER_ENV, _MIN_TEST_ENVS = 40, 64  # the error comes from the spread between envs


class Sb3Learner:
    """The `Learner` for the `ALGORITHMS`. It also writes the model's `.zip` and its logs."""

    def __init__(self, config: TrainingConfig, model_path: Path, log_folder: Path) -> None:
        self.config = config
        self.model_path = model_path
        self.hyperparameters = config.resolved_hyperparameters()
        pairs = (item for item in self.hyperparameters.items() if isinstance(item[1], tuple))
        self.schedules = {name: pair for name, pair in pairs if isinstance(pair[0], float)}
        self._previous_threads = torch.get_num_threads()
        torch.set_num_threads(1)  # results then do not depend on the number of cores
        self._learned_values: dict[str, Array] = {}  # of the control variate, after the last stage
        self._was_shaped = False  # whether a release with shaped rewards began this run
        self.model = self._new_model()
        self.logger = configure(str(log_folder), ["tensorboard"])

    def _new_env(self, n_envs: int, **changes: Any) -> BlackjackVecEnv:
        game = dataclasses.replace(self.config.game, **changes)
        env = BlackjackVecEnv(n_envs, game=game, luck_free=self.config.luck_free)
        if (control_variate := core_of(env).control_variate) and self._learned_values:
            control_variate.load_state_dict(self._learned_values)
        return env

    def _new_model(self) -> BaseAlgorithm:
        algorithm, arguments = ALGORITHMS[self.config.algo], dict(self.hyperparameters)
        n_envs, risk_aversion = arguments.pop("n_envs"), arguments.pop("risk_aversion")
        self._env = self._new_env(n_envs, risk_aversion=risk_aversion)
        scaled_env = _ScaledRewards(self._env, arguments.pop("reward_scale"))
        net_arch: Any = list(arguments.pop("net_arch"))
        if "critic_layers" in arguments:
            net_arch = {"pi": net_arch, "vf": list(arguments.pop("critic_layers"))}
        for name, (first, last) in self.schedules.items():
            arguments[name] = LinearSchedule(first, last, 1) if name == "learning_rate" else first
        model: BaseAlgorithm = pkgutil.resolve_name(algorithm.model_class)(
            pkgutil.resolve_name(algorithm.policy_class) if algorithm.policy_class else "MlpPolicy",
            scaled_env,
            policy_kwargs={
                "features_extractor_class": StandardizedFeatures,
                "net_arch": net_arch,
                "activation_fn": torch.nn.ReLU,
            },
            stats_window_size=10_000,
            seed=self.config.seed % 2**32,
            device="cpu",
            **arguments,
        )
        return model

    def train_stage(
        self, rounds_done: int, workers: Workers, report: Callable[[int], None]
    ) -> CurvePoint:
        config = self.config
        train_seed, test_seed = chunk_keys(Stream.TRAINING, config.seed, rounds_done) % 2**31
        # Every stage starts as a resumed run would, with a new model and envs, and its own seed.
        self.load_state_dict(self.state_dict())
        model = self.model
        model.set_random_seed(int(train_seed))
        model.set_logger(self.logger)

        # `learn` is given the rest of the run, so that its schedules span the whole run. A few more
        # steps make sure that even the last stage finishes a round.
        steps_per_round = model.num_timesteps / rounds_done if rounds_done else _STEPS_PER_ROUND
        steps_left = math.ceil((config.rounds - rounds_done) * steps_per_round) + 16 * model.n_envs
        stage = _Stage(self, rounds_done, report)
        model.learn(steps_left, stage, log_interval=None, reset_num_timesteps=False)  # type: ignore[arg-type]
        if control_variate := core_of(self._env).control_variate:
            self._learned_values = control_variate.state_dict()

        test_rounds = (stage.rounds - rounds_done) * _TEST_FRACTION
        means = self._mean_flat_returns(test_rounds, int(test_seed))
        self.logger.record("eval/flat_return", means.mean())
        self.logger.dump(model.num_timesteps)
        # The rounds of a shoe share its edge, but the envs are independent of each other.
        stderr = means.std(ddof=1) / math.sqrt(len(means))
        return CurvePoint(stage.rounds, float(means.mean()), float(stderr))

    def state_dict(self) -> dict[str, Array]:
        policy = self.model.policy
        tensors = {f"policy/{name}": tensor for name, tensor in policy.state_dict().items()}
        for index, moments in policy.optimizer.state_dict()["state"].items():
            tensors |= {f"adam/{index}/{name}": tensor for name, tensor in moments.items()}
        state = {name: tensor.numpy().copy() for name, tensor in tensors.items()}
        state |= {f"control_variate/{name}": array for name, array in self._learned_values.items()}
        state["steps"] = np.array([self.model.num_timesteps])
        state["shaped"] = np.array([int(self._was_shaped)])
        return state

    def load_state_dict(self, state: dict[str, Array]) -> None:
        # A run keeps the layers that it began with, even if the defaults have changed since.
        actor = _widths(state, "mlp_extractor.policy_net") or _widths(state, "q_net.q_net")[:-1]
        self.hyperparameters["net_arch"] = actor
        if "critic_layers" in self.hyperparameters:
            self.hyperparameters["critic_layers"] = _widths(state, "mlp_extractor.value_net")
        self._was_shaped = "shaped" in state and bool(state["shaped"][0])
        self._learned_values = _with_prefix(state, "control_variate/")
        self.model = self._new_model()
        self.model.num_timesteps = int(state["steps"][0])

        policy = self.model.policy
        policy.load_state_dict(
            {name: torch.tensor(state[f"policy/{name}"]) for name in policy.state_dict()}
        )
        optimizer_state = policy.optimizer.state_dict()
        for key, array in _with_prefix(state, "adam/").items():
            index, name = key.split("/")
            optimizer_state["state"].setdefault(int(index), {})[name] = torch.tensor(array)
        policy.optimizer.load_state_dict(optimizer_state)

    def result(self) -> tuple[str, dict[str, Array], dict[str, Any]]:
        config = self.config
        model: Any = self.model
        arrays, details = network_arrays(model)
        if hasattr(model, "q_net"):  # its outputs become rewards for each unit of the smallest bet
            scale = self.hyperparameters["reward_scale"] * config.game.min_bet
            arrays |= {name: arrays[name] / scale for name in list(arrays)[-2:]}
        if not self._agent().avoids_illegal_actions:
            details["masked"] = False
        elif config.game.bankroll:
            details["masked"] = True
        details["steps"] = model.num_timesteps
        details["luck_free"] = config.luck_free
        if self._was_shaped:
            details["shaped"] = True
        details["hyperparameters"] = self.hyperparameters
        return "network", arrays, details

    def write_files(self) -> None:
        model: Any = self.model
        # `save` stores every attribute. Without these, the file would hold only the last value of
        # `ent_coef`, and would not say what the rewards were.
        model.schedules, model.luck_free = self.schedules, self.config.luck_free
        model.shaped = self._was_shaped
        record_game(model, self.config.game)
        buffer = io.BytesIO()
        model.save(buffer)
        write_atomically(self.model_path, buffer.getvalue())

    def close(self) -> None:
        self.logger.close()
        torch.set_num_threads(self._previous_threads)

    def _agent(self) -> ExternalAgent:
        game = self.config.game
        return ExternalAgent(ExternalPolicy(self.model, self.config.algo, TrainingEnv(game)), game)

    def _mean_flat_returns(self, rounds: float, seed: int) -> Array:
        """Play about this many rounds greedily, and return each env's mean reward per unit bet."""
        n_envs = max(math.ceil(rounds / _TEST_ROUNDS_PER_ENV), _MIN_TEST_ENVS)
        rounds_per_env = math.ceil(rounds / n_envs)
        env = self._new_env(n_envs, episode="round", risk_aversion=0)
        env.seed(seed)
        agent, bet = self._agent(), env.game.min_bet
        observations: Any = env.reset()
        totals, played = np.zeros((2, n_envs))
        while played.min() < rounds_per_env:
            masks = env.action_masks()
            actions, _ = agent.predict(observations, action_masks=masks)
            actions[masks[:, FIRST_BET:].any(axis=1)] = FIRST_BET + env.bets.index(bet)
            observations, rewards, dones, _ = env.step(actions)
            totals += rewards * (played < rounds_per_env)
            played += dones
        return np.array(totals / rounds_per_env / bet)


class _Stage(BaseCallback):
    """Counts rounds, reports progress, applies schedules and ends `learn` after a stage."""

    def __init__(self, learner: Sb3Learner, start: int, report: Callable[[int], None]) -> None:
        super().__init__()
        self.rounds = start
        self._total = learner.config.rounds
        self._stage_end = min(start + math.ceil(self._total / _STAGES), self._total)
        self._schedules = learner.schedules
        self._report = report
        self._is_over = False

    def _on_rollout_start(self) -> None:
        # Deciding here, just after an update, wastes one step and not most of a rollout.
        self._is_over = self.rounds >= self._stage_end
        progress = min(self.rounds / self._total, 1)
        for name, (first, last) in self._schedules.items():
            if name != "learning_rate":  # the library schedules that itself
                setattr(self.model, name, first + (last - first) * progress)
        self._report(min(self.rounds, self._total))

    def _on_step(self) -> bool:
        if not self._is_over:
            # A round has ended wherever a bet is due, whether or not its episode has.
            self.rounds += int(self.locals["new_obs"][:, PHASE_OFFSET + BETTING].sum())
        return not self._is_over

    def _on_rollout_end(self) -> None:
        self.model.dump_logs()


class _ScaledRewards(VecEnvWrapper):
    """Multiplies the rewards by a constant. The logged episode returns stay in chips."""

    def __init__(self, venv: VecEnv, scale: float) -> None:
        super().__init__(venv)
        self._scale = scale

    def reset(self) -> VecEnvObs:
        return self.venv.reset()

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, dones, infos = self.venv.step_wait()
        return observations, rewards * self._scale, dones, infos


def _with_prefix(state: dict[str, Array], prefix: str) -> dict[str, Array]:
    """Return the arrays whose names have this prefix, by the rest of their names."""
    return {name.removeprefix(prefix): state[name] for name in state if name.startswith(prefix)}


def _widths(state: dict[str, Array], network: str) -> tuple[int, ...]:
    """Return the widths of a saved network's linear layers, which alternate with activations."""
    biases = (f"policy/{network}.{index}.bias" for index in itertools.count(0, 2))
    return tuple(len(state[name]) for name in itertools.takewhile(state.__contains__, biases))
