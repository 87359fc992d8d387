"""The training loop: it runs a learner's stages, saves checkpoints and writes the weights file."""

import contextlib
import dataclasses
import os
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from agents.policies.trained import TrainedAgent, trained_agent
from agents.storage.files import WEIGHTS_SUFFIX, companion_file, set_latest
from agents.storage.schema import CurvePoint
from agents.storage.weights import Weights, current_commit, read_weights
from agents.training.algorithms import algo_names, checked_hyperparameters
from agents.training.checkpoint import (
    CHECKPOINT_SUFFIX,
    FINAL_STATE_SUFFIX,
    Checkpoint,
    check_run_files,
    open_run,
)
from agents.training.config import rules_or_any
from agents.training.learner import Learner, create_learner
from agents.workers import ClusterLostError, Progress, Workers, open_workers
from bjenv import checks, parsing
from bjenv.checks import InputError
from bjenv.envs.observation import ObservationLayout
from bjenv.game.counting import CountingSystem, CountLike
from bjenv.game.money import checked_bets
from bjenv.game.rules import RulesLike
from bjenv.tasks import task_id, task_name

_CHECKPOINT_SECONDS = 20  # the minimum time between saves, in case the process is killed


@dataclass(frozen=True)
class Training:
    """The result of `agents.train`.

    Attributes:
        agent: The trained agent.
        path: Its weights file.
        curve: The learning curve, with one point for each stage of the run.
    """

    agent: TrainedAgent
    path: Path
    curve: tuple[CurvePoint, ...]


class TrainingInterrupted(KeyboardInterrupt):
    """Raised by `agents.train` on Ctrl-C, once it has saved a checkpoint.

    Repeat the call with `resume=True` to continue.

    Attributes:
        checkpoint: The checkpoint file.
        rounds: The number of rounds that the checkpoint has learned from.
    """

    def __init__(self, checkpoint: Path, rounds: int) -> None:
        super().__init__()
        self.checkpoint = checkpoint
        self.rounds = rounds


def train(
    rules: RulesLike | None = None,
    *,
    algo: str | None = None,
    observe: str | None = None,
    count: CountLike | None = None,
    rounds: int | None = None,
    seed: int | None = None,
    out: str | os.PathLike[str] | None = None,
    resume: bool = False,
    workers: int | None = None,
    cluster: Any = None,
    progress: Progress | None = None,
    command: str | None = None,
    hyperparameters: Mapping[str, Any] | None = None,
    bets: Iterable[int] | None = None,
    luck_free: bool | None = None,
    task: str | None = None,
    callback: Callable[[TrainedAgent], object] | None = None,
) -> Training:
    """Train an agent from scratch, and write its weights file. See docs/training.md.

    Args:
        rules: The table to train on. The default is "standard". "any" trains one network for
            every table, which needs torch.
        algo: "rollout" (the default), "ppo" or "dqn".
        observe: What the agent sees besides the hand: "shoe" (the default) for the unseen cards,
            "count" for the true count alone, or "hand" for neither.
        count: The counting system of that true count. The default is Hi-Lo.
        rounds: The rounds to learn from: by default 20 million, or 1.5 billion for the rules "any".
        seed: The seed, by default 0. On one machine, it gives the same weights for any `workers`.
        out: The weights file. The default is a new file in the data folder.
        resume: Whether to continue from a checkpoint. The arguments that are left out are then the
            checkpoint's, and a larger `rounds` extends the run, even a finished one.
        workers: The number of threads or local Dask workers. The default is one for each core.
        cluster: "local", a Dask scheduler's address or a `distributed.Client`, for "rollout" only.
        progress: A function that is called with a label, the rounds played and the total rounds.
        command: The command to record in the weights file. The default describes this call.
        hyperparameters: Changes to PPO's or DQN's defaults, by Stable-Baselines3's names, such as
            `{"learning_rate": 1e-3, "net_arch": [64, 64]}`.
        bets: The amounts that the agent may bet. The default is 1 to 8.
        luck_free: Whether PPO or DQN learns from luck-free rewards, as it does by default. The
            "rollout" learner always takes the luck out for itself.
        task: The name or id of a benchmark task to train on. It sets the rules, `observe`, `count`,
            `bets` and the risk aversion, and other values of those are refused.
        callback: A function that is called after each stage, with the agent as it then plays.

    Raises:
        ImportError: If the algorithm or the cluster needs an extra that is not installed.
        TrainingInterrupted: On Ctrl-C, after a checkpoint is saved.
        ClusterLostError: If the Dask scheduler stops, after a checkpoint is saved.

    Example:
        >>> training = agents.train("vegas", rounds=1_000_000)
        >>> training.agent.advise([10, 10], 6).action
        'stand'
    """
    arguments: dict[str, Any] = {
        "task": None if task is None else task_name(task),
        "algo": None if algo is None else checks.one_of("algo", algo, algo_names()),
        "rules": None if rules is None else rules_or_any(rules),
        "observe": observe,
        "count": None if count is None else CountingSystem.of(count),
        "rounds": None if rounds is None else checks.integer("rounds", rounds, 1),
        "seed": None if seed is None else checks.integer("seed", seed, 0),
        "hyperparameters": checked_hyperparameters(hyperparameters) if hyperparameters else None,
        "bets": None if bets is None else checked_bets(bets),
        "luck_free": None if luck_free is None else checks.boolean("luck_free", luck_free),
    }
    resume = checks.boolean("resume", resume)
    if arguments["task"] == "memory" and not resume:  # a stored run can still be finished
        raise InputError(
            "the memory task shows each card once, and none of these learners has a memory; "
            "examples/counting.py trains an LSTM on it"
        )
    requested = {name: value for name, value in arguments.items() if value is not None}
    if not command:
        keywords = requested | {"resume": True} if resume else requested
        command = f"agents.train({', '.join(f'{name}={keywords[name]!r}' for name in keywords)})"
    with open_run(out, requested, resume, command) as (path, start):
        return _TrainingRun(path, start, progress, callback).run(workers, cluster)


@dataclass
class _TrainingRun:
    """A run from its starting checkpoint to its weights file."""

    path: Path
    checkpoint: Checkpoint  # each stage replaces it whole, so Ctrl-C never finds it half updated
    progress: Progress | None
    callback: Callable[[TrainedAgent], object] | None

    def __post_init__(self) -> None:
        self.config = self.checkpoint.config
        self.commit = current_commit()  # the checkout may change during a long run
        self.checkpoint_path = companion_file(self.path, CHECKPOINT_SUFFIX)

    def run(self, workers: int | None, cluster: Any) -> Training:
        """Train to the end. If that is cut short, save a checkpoint of the last complete stage."""
        if cluster is not None and self.config.algo != "rollout":
            raise InputError(f"only the rollout learner runs on a cluster, not {self.config.algo}")
        start = self.checkpoint
        try:
            with contextlib.closing(create_learner(self.config, self.path)) as learner:
                if start.state:
                    self._restore(learner)
                with open_workers(workers, cluster) as pool:
                    self._train_stages(learner, pool)
                return self._finish(learner)
        except KeyboardInterrupt:
            self.checkpoint.save(self.checkpoint_path)
            raise TrainingInterrupted(self.checkpoint_path, self.checkpoint.rounds_done) from None
        except ClusterLostError as error:
            self.checkpoint.save(self.checkpoint_path)
            message = f"{error}; --resume goes on from {self.checkpoint_path}"
            raise ClusterLostError(message) from None
        except BaseException as error:
            if self.checkpoint is not start:
                with contextlib.suppress(OSError):  # the first error says more
                    self.checkpoint.save(self.checkpoint_path)
                    error.add_note(f"--resume goes on from {self.checkpoint_path}")
            raise

    def _restore(self, learner: Learner) -> None:
        try:
            learner.load_state_dict(self.checkpoint.state)
        except (LookupError, RuntimeError, ValueError) as error:
            raise InputError(f"{self.checkpoint.source} is damaged: {error}") from None

    def _train_stages(self, learner: Learner, workers: Workers) -> None:
        last_save = time.monotonic()
        self._report(self.checkpoint.rounds_done)
        while self.checkpoint.rounds_done < self.config.rounds:
            point = learner.train_stage(self.checkpoint.rounds_done, workers, self._report)
            state, curve = learner.state_dict(), (*self.checkpoint.curve, point)
            if not (np.isfinite(point.mean) and all(np.isfinite(a).all() for a in state.values())):
                raise InputError(
                    f"training diverged by round {point.rounds:,}: its weights are no longer "
                    "finite; try a lower learning rate"
                )
            self.checkpoint = dataclasses.replace(self.checkpoint, curve=curve, state=state)
            if time.monotonic() - last_save > _CHECKPOINT_SECONDS:
                self.checkpoint.save(self.checkpoint_path)
                last_save = time.monotonic()
            if self.callback:
                self.callback(self._agent(self._learned_weights(learner)))

    def _report(self, rounds_done: int) -> None:
        if self.progress:
            self.progress("Training", rounds_done, self.config.rounds)

    def _learned_weights(self, learner: Learner) -> Weights:
        model, arrays, details = learner.result()
        game = self.config.default_game
        if game.task:
            details["task"] = task_id(game.task)
        return Weights(
            model=model,
            algorithm=self.config.algo,
            game=game,
            observation_names=ObservationLayout(game.observe, game.show_rules).names,
            seed=self.config.seed,
            rounds=self.checkpoint.rounds_done,
            command=self.checkpoint.command,
            commit=self.commit,
            details=details,
            arrays=arrays,
            curve=self.checkpoint.curve,
        )

    def _finish(self, learner: Learner) -> Training:
        check_run_files(self.path, self.config)  # a file may have appeared during a long run
        self._learned_weights(learner).save(self.path)
        learner.write_files()
        # The checkpoint is deleted only once the weights are known to be readable.
        saved = read_weights(self.path)
        self.checkpoint.save(companion_file(self.path, FINAL_STATE_SUFFIX))
        self.checkpoint_path.unlink(missing_ok=True)
        set_latest(self.path)
        return Training(self._agent(saved), self.path, self.checkpoint.curve)

    def _agent(self, weights: Weights) -> TrainedAgent:
        name = parsing.printable(self.path.name.removesuffix(WEIGHTS_SUFFIX))
        return trained_agent(name, weights.game.rules, weights.game.bets, weights)
