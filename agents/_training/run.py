"""A training run from start to finish: stages, checkpoints and the weights file."""

import dataclasses
import os
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agents._agent import Agent
from agents._archive import read_archive, write_archive
from agents._catalog import load, unused_file
from agents._chunks import open_workers
from agents._evaluation import Progress
from agents._files import check_writable
from agents._training.settings import DEFAULT_ROUNDS, CurvePoint, Learner, Settings
from agents._weights import SUFFIX, Weights, current_commit
from bjenv import _checks
from bjenv._counting import CountingSystem, CountLike
from bjenv._rules import Rules, RulesLike

CHECKPOINT_VERSION = 1
_CHECKPOINT_SECONDS = 20  # between saves, in case the process is killed
_DISK_NEEDED = 80 << 20  # two checkpoints, the weights and the report, with room to spare


@dataclass(frozen=True)
class Training:
    """A finished run."""

    agent: Agent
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
) -> Training:
    """Train an agent from a blank policy, and write its weights. See docs/training.md.

    What is left out is the checkpoint's when resuming, and else: the standard rules, "rollout",
    "shoe", Hi-Lo, the algorithm's usual rounds and seed 0. `command` is recorded in the file.
    """
    asked = {
        "algo": algo,
        "rules": None if rules is None else Rules.of(rules),
        "observe": observe,
        "count": None if count is None else CountingSystem.of(count),
        "rounds": None if rounds is None else _checks.whole("rounds", rounds, 1),
        "seed": None if seed is None else _checks.whole("seed", seed, 0),
    }
    asked = {name: value for name, value in asked.items() if value is not None}
    usual = Settings("rollout", Rules(), "shoe", CountingSystem.of("hi-lo"), 10**6, 0)
    settings = dataclasses.replace(usual, **asked)  # type: ignore[arg-type]
    settings = dataclasses.replace(settings, rounds=int(rounds or DEFAULT_ROUNDS[settings.algo]))
    path = Path(out).expanduser() if out else unused_file(settings.agent_name, settings.rules)
    check_writable(path, _DISK_NEEDED)
    run = _Run(path, settings, command or _call_text(asked))
    if resume:
        run.read_checkpoint(asked)
    elif run.checkpoint.exists():
        raise ValueError(
            f"{run.checkpoint} holds an unfinished run: go on with --resume, or delete it"
        )
    return run.finish(workers, cluster, progress or (lambda stage, done, total: None))


def beside(path: Path, suffix: str) -> Path:
    """The checkpoint, report or other file that goes with a weights file."""
    return path.with_name(path.name.removesuffix(SUFFIX) + suffix)


class _Run:
    def __init__(self, path: Path, settings: Settings, command: str) -> None:
        self.path, self.settings, self.command = path, settings, command
        self.checkpoint = beside(path, ".checkpoint")
        # Replaced as a whole after each stage, so that Ctrl-C never catches it half changed.
        self.saved: tuple[tuple[CurvePoint, ...], dict[str, Any]] = (), {}

    @property
    def done(self) -> int:
        return self.saved[0][-1].rounds if self.saved[0] else 0

    def read_checkpoint(self, asked: dict[str, Any]) -> None:
        if not self.checkpoint.exists():
            raise ValueError(f"nothing to resume: there is no checkpoint at {self.checkpoint}")
        header, state = read_archive(self.checkpoint, "checkpoint", CHECKPOINT_VERSION)
        try:
            self.settings, self.command = Settings.from_json(header["settings"]), header["command"]
            self.saved = tuple(CurvePoint(*point) for point in header["curve"]), state
        except (KeyError, TypeError) as error:
            raise ValueError(f"{self.checkpoint} is damaged: {error!r}") from None
        for name, value in asked.items():
            if value != getattr(self.settings, name):
                was = getattr(self.settings, name)
                raise ValueError(f"{self.checkpoint} was made with {name} {was}, not {value}")

    def write_checkpoint(self) -> None:
        curve, state = self.saved
        header = {
            "settings": self.settings.to_json(),
            "command": self.command,
            "curve": [dataclasses.astuple(point) for point in curve],
        }
        write_archive(self.checkpoint, "checkpoint", CHECKPOINT_VERSION, header, state)

    def finish(self, workers: int | None, cluster: Any, report: Progress) -> Training:
        settings, commit = self.settings, current_commit()
        if cluster is not None and settings.algo != "rollout":
            raise ValueError(f"only the rollout learner runs on a cluster, not {settings.algo}")
        try:
            model, arrays, details = self._learn(workers, cluster, report)
        except KeyboardInterrupt:
            self.write_checkpoint()
            raise TrainingInterrupted(self.checkpoint, self.done) from None
        Weights(
            *(model, settings.algo, settings.rules, settings.observe, settings.count),
            *(_checks.DEFAULT_BETS, settings.seed, self.done, self.command, commit),
            details=details,
            arrays=arrays,
        ).save(self.path)
        self.checkpoint.unlink(missing_ok=True)
        return Training(load(self.path), self.path, self.saved[0])

    def _learn(
        self, workers: int | None, cluster: Any, report: Progress
    ) -> tuple[str, dict[str, Any], dict[str, Any]]:
        total = self.settings.rounds
        _checks.require("train", "training", "torch")
        import torch

        threads = torch.get_num_threads()
        torch.set_num_threads(1)  # sums then add up in one order on every machine
        learner, last_save = self._learner(), time.monotonic()
        try:
            if self.saved[1]:
                try:
                    learner.restore(self.saved[1])
                except (KeyError, RuntimeError, ValueError) as error:
                    raise ValueError(f"{self.checkpoint} is damaged: {error!r}") from None
            with open_workers(workers, cluster) as pool:
                report("Training", self.done, total)
                while self.done < total:
                    point = learner.stage(self.done, pool, lambda n: report("Training", n, total))
                    self.saved = (*self.saved[0], point), learner.state()
                    if time.monotonic() - last_save > _CHECKPOINT_SECONDS:
                        self.write_checkpoint()
                        last_save = time.monotonic()
            return learner.result()
        finally:
            learner.close()
            torch.set_num_threads(threads)

    def _learner(self) -> Learner:
        if self.settings.algo == "rollout":
            from agents._training.rollout import RolloutLearner

            return RolloutLearner(self.settings)
        _checks.require("train", self.settings.algo, "sb3_contrib", "tensorboard")
        from agents._training.sb3 import Sb3Learner

        return Sb3Learner(self.settings, beside(self.path, ".zip"), beside(self.path, "-logs"))


def _call_text(asked: dict[str, Any]) -> str:
    return f"agents.train({', '.join(f'{name}={value!r}' for name, value in asked.items())})"
