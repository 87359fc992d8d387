"""A training run from start to finish: stages, checkpoints and the weights file."""

import contextlib
import dataclasses
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agents.policies.agent import Agent
from agents.policies.trained import trained_agent
from agents.storage.files import check_writable, claim
from agents.storage.places import beside, default_files, own_files
from agents.storage.weights import SUFFIX, Weights, current_commit, read_weights
from agents.training import _checkpoint
from agents.training._checkpoint import Checkpoint, read_checkpoint
from agents.training.settings import DEFAULT_ROUNDS, CurvePoint, Learner, Settings
from agents.workers.pool import open_workers
from agents.workers.running import ClusterLostError, Progress
from bjenv import checks
from bjenv.checks import InputError
from bjenv.envs.observe import NAMES_OF
from bjenv.game.counting import CountingSystem, CountLike
from bjenv.game.rules import Rules, RulesLike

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
        "rounds": None if rounds is None else checks.whole("rounds", rounds, 1),
        "seed": None if seed is None else checks.whole("seed", seed, 0),
    }
    asked = {name: value for name, value in asked.items() if value is not None}
    usual = Settings("rollout", Rules(), "shoe", CountingSystem.of("hi-lo"), 10**6, 0)
    settings = dataclasses.replace(usual, **asked)  # type: ignore[arg-type]
    settings = dataclasses.replace(settings, rounds=int(rounds or DEFAULT_ROUNDS[settings.algo]))
    with _claimed_file(out, settings, asked, resume) as path:
        checkpoint = beside(path, _checkpoint.SUFFIX)
        if resume:
            start = _resumed(checkpoint, asked)
        elif checkpoint.exists():
            raise InputError(
                f"{checkpoint} holds an unfinished run: go on with --resume, or delete it"
            )
        else:
            start = Checkpoint(settings, command or _call_text(asked))
        return _Run(path, start).finish(workers, cluster, progress or (lambda *_: None))


@contextlib.contextmanager
def _claimed_file(
    out: str | os.PathLike[str] | None, settings: Settings, asked: dict[str, Any], resume: bool
) -> Iterator[Path]:
    """The weights file, which no other run may take meanwhile. A default one is always new."""
    if out:
        paths = iter([Path(out).expanduser()])
    elif resume and (unfinished := _unfinished_runs(settings, asked)):
        paths = iter(unfinished)
    else:
        paths = (p for p in default_files(settings.agent_name, settings.rules) if not p.exists())
    for path in paths:
        check_writable(path, _DISK_NEEDED)
        with claim(path.resolve()) as claimed:
            if claimed and (out or not path.exists()):  # another run may just have finished it
                yield path
                return
    raise InputError(f"another run is training {path}; wait for it, or give this one its own --out")


def _unfinished_runs(settings: Settings, asked: dict[str, Any]) -> list[Path]:
    """The default files that have a checkpoint: those of the run asked for, if any are."""
    found = own_files(settings.agent_name, settings.rules, _checkpoint.SUFFIX)
    found = [each for each in found if not each.with_suffix(SUFFIX).exists()]
    matching = []
    for checkpoint in found:
        with contextlib.suppress(InputError):
            _resumed(checkpoint, asked)
            matching.append(checkpoint)
    return [checkpoint.with_suffix(SUFFIX) for checkpoint in matching or found]


def _resumed(checkpoint: Path, asked: dict[str, Any]) -> Checkpoint:
    if not checkpoint.exists():
        raise InputError(f"nothing to resume: there is no checkpoint at {checkpoint}")
    saved = read_checkpoint(checkpoint)
    if conflict := saved.conflict(asked):
        raise InputError(f"{checkpoint} {conflict}")
    return saved


class _Run:
    def __init__(self, path: Path, start: Checkpoint) -> None:
        self.path, self.settings = path, start.settings
        self.checkpoint = beside(path, _checkpoint.SUFFIX)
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
            rules=settings.rules,
            observe=settings.observe,
            observation_names=NAMES_OF[settings.observe],
            count=settings.count,
            bets=checks.DEFAULT_BETS,
            seed=settings.seed,
            rounds=self.saved.done,
            command=self.saved.command,
            commit=commit,
            details=details,
            arrays=arrays,
        ).save(self.path)
        weights = read_weights(self.path)  # the checkpoint goes only once these are known good
        self.checkpoint.unlink(missing_ok=True)
        name = self.path.name.removesuffix(SUFFIX)
        agent = trained_agent(name, settings.rules, weights.bets, weights)
        return Training(agent, self.path, self.saved.curve)

    def _learn(
        self, workers: int | None, cluster: Any, report: Progress
    ) -> tuple[str, dict[str, Any], dict[str, Any]]:
        total = self.settings.rounds
        checks.require("train", "training", "torch")
        import torch

        threads = torch.get_num_threads()
        torch.set_num_threads(1)  # sums then add up in one order on every machine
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
            torch.set_num_threads(threads)

    def _learner(self) -> Learner:
        if self.settings.algo == "rollout":
            from agents.training._rollout import RolloutLearner

            return RolloutLearner(self.settings)
        checks.require("train", self.settings.algo, "sb3_contrib", "tensorboard")
        from agents.training._sb3 import Sb3Learner

        return Sb3Learner(self.settings, beside(self.path, ".zip"), beside(self.path, "-logs"))


def _call_text(asked: dict[str, Any]) -> str:
    return f"agents.train({', '.join(f'{name}={value!r}' for name, value in asked.items())})"
