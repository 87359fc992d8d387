"""A training run from start to finish: stages, checkpoints and the weights file."""

import dataclasses
import os
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agents.policies.trained import TrainedAgent, trained_agent
from agents.storage.archive import CurvePoint
from agents.storage.files import ANY_RULES, WEIGHTS_SUFFIX, companion_file, set_latest
from agents.storage.weights import Weights, current_commit, read_weights
from agents.training.checkpoint import (
    FINISHED,
    UNFINISHED,
    Checkpoint,
    locked_output_file,
    new_run,
    resumed_run,
)
from agents.training.config import (
    DEFAULT_ROUNDS,
    MULTI_RULE_ROUNDS,
    Learner,
    TrainingConfig,
    rules_to_learn,
)
from agents.training.hyperparameters import checked_hyperparameters
from agents.workers import ClusterLostError, Progress, open_workers
from bjenv import checks
from bjenv.checks import InputError
from bjenv.envs.observation import NAMES_OF
from bjenv.game.counting import CountingSystem, CountLike
from bjenv.game.money import DEFAULT_BETS
from bjenv.game.rules import Rules, RulesLike

_CHECKPOINT_SECONDS = 20  # between saves, in case the process is killed


@dataclass(frozen=True)
class Training:
    """A finished run."""

    agent: TrainedAgent
    path: Path
    curve: tuple[CurvePoint, ...]


class TrainingInterrupted(KeyboardInterrupt):
    """Ctrl-C during `train`. `resume=True` goes on from `checkpoint`."""

    def __init__(self, checkpoint: Path, rounds: int) -> None:
        super().__init__()
        self.checkpoint, self.rounds = checkpoint, rounds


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
    tuning: Mapping[str, Any] | None = None,
) -> Training:
    """Train an agent from a blank policy, and write its weights. See docs/training.md.

    `rules="any"` trains one network for every table, in torch.

    What is left out is the checkpoint's when resuming, and else: the standard rules, "rollout",
    "shoe", Hi-Lo, the algorithm's usual rounds and seed 0. With `resume`, more `rounds` extend
    a run. `tuning` changes PPO's or DQN's settings, and `command` is recorded in the file.
    """
    asked = {
        "algo": algo,
        "rules": None if rules is None else rules_to_learn(rules),
        "observe": observe,
        "count": None if count is None else CountingSystem.of(count),
        "rounds": None if rounds is None else checks.integer("rounds", rounds, 1),
        "seed": None if seed is None else checks.integer("seed", seed, 0),
        "tuning": checked_hyperparameters(tuning) if tuning else None,
    }
    asked = {name: value for name, value in asked.items() if value is not None}
    settings = _settings(asked | {"tuning": {}} if resume else asked)
    command = command or _call_text(asked | {"resume": True} if resume else asked)
    with locked_output_file(out, settings, asked, resume) as path:
        start = resumed_run(path, asked, command) if resume else new_run(path, settings, command)
        return _Run(path, start).finish(workers, cluster, progress or (lambda *_: None))


def _settings(asked: dict[str, Any]) -> TrainingConfig:
    algo = checks.one_of("algo", asked.get("algo", "rollout"), DEFAULT_ROUNDS)
    rounds = MULTI_RULE_ROUNDS if asked.get("rules") == ANY_RULES else DEFAULT_ROUNDS[algo]
    usual = TrainingConfig(algo, Rules(), "shoe", CountingSystem.of("hi-lo"), rounds, 0)
    return dataclasses.replace(usual, **asked)


class _Run:
    def __init__(self, path: Path, start: Checkpoint) -> None:
        self.path, self.settings = path, start.settings
        self.checkpoint = companion_file(path, UNFINISHED)
        # Replaced as a whole after each stage, so that Ctrl-C never catches it half changed.
        self.saved = start

    def finish(self, workers: int | None, cluster: Any, report: Progress) -> Training:
        settings, commit = self.settings, current_commit()
        if cluster is not None and settings.algo != "rollout":
            raise InputError(f"only the rollout learner runs on a cluster, not {settings.algo}")
        try:
            model, arrays, details = self._learn(workers, cluster, report)
        except KeyboardInterrupt:
            self.saved.save(self.checkpoint)
            raise TrainingInterrupted(self.checkpoint, self.saved.done) from None
        except ClusterLostError as lost:
            self.saved.save(self.checkpoint)
            raise ClusterLostError(f"{lost}; --resume goes on from {self.checkpoint}") from None
        Weights(
            model=model,
            algorithm=settings.algo,
            rules=settings.table,
            observe=settings.observe,
            observation_names=NAMES_OF[settings.observe],
            count=settings.count,
            bets=DEFAULT_BETS,
            seed=settings.seed,
            rounds=self.saved.done,
            command=self.saved.command,
            commit=commit,
            details=details,
            arrays=arrays,
            curve=self.saved.curve,
        ).save(self.path)
        weights = read_weights(self.path)  # the checkpoint goes only once these are known good
        self.saved.save(companion_file(self.path, FINISHED))
        self.checkpoint.unlink(missing_ok=True)
        set_latest(self.path)
        name = self.path.name.removesuffix(WEIGHTS_SUFFIX)
        agent = trained_agent(name, settings.table, weights.bets, weights)
        return Training(agent, self.path, self.saved.curve)

    def _learn(
        self, workers: int | None, cluster: Any, report: Progress
    ) -> tuple[str, dict[str, Any], dict[str, Any]]:
        total = self.settings.rounds
        learner, last_save = self._learner(), time.monotonic()
        try:
            if self.saved.state:
                try:
                    learner.restore(self.saved.state)
                except (LookupError, RuntimeError, ValueError) as error:
                    raise InputError(f"{self.checkpoint} is damaged: {error}") from None
            with open_workers(workers, cluster) as pool:
                report("Training", self.saved.done, total)
                while self.saved.done < total:
                    point = learner.stage(
                        self.saved.done, pool, lambda n: report("Training", n, total)
                    )
                    curve = (*self.saved.curve, point)
                    self.saved = dataclasses.replace(self.saved, curve=curve, state=learner.state())
                    if time.monotonic() - last_save > _CHECKPOINT_SECONDS:
                        self.saved.save(self.checkpoint)
                        last_save = time.monotonic()
            return learner.result()
        finally:
            learner.close()

    def _learner(self) -> Learner:
        if self.settings.rules == ANY_RULES:
            checks.require_extra("train", "training for any rules", "torch")
            from agents.training.multi_rule import MultiRuleLearner

            return MultiRuleLearner(self.settings)
        if self.settings.algo == "rollout":
            from agents.training.rollout import RolloutLearner

            return RolloutLearner(self.settings)
        checks.require_extra("train", self.settings.algo, "torch", "sb3_contrib", "tensorboard")
        from agents.training.sb3 import Sb3Learner

        return Sb3Learner(
            self.settings, companion_file(self.path, ".zip"), companion_file(self.path, "-logs")
        )


def _call_text(asked: dict[str, Any]) -> str:
    return f"agents.train({', '.join(f'{name}={value!r}' for name, value in asked.items())})"
