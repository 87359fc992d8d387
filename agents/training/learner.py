"""The interface to a training algorithm. See "A learner" in docs/architecture.md to add one."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

from agents.storage.files import companion_file
from agents.storage.schema import CurvePoint
from agents.training.algorithms import ALGORITHMS
from agents.training.checkpoint import MODEL_SUFFIX
from agents.training.config import TrainingConfig
from agents.workers import Workers
from bjenv import checks
from bjenv.engine.jit import Array


class Learner(Protocol):
    """A training algorithm, which runs as a series of stages.

    The training loop calls `load_state_dict` if it is resuming. It then calls `train_stage` and
    `state_dict` in turn until the config's rounds have been played, and after that `result` and
    `write_files`. It may also call `result` after any stage. It always calls `close`.

    A resumed run must give the same weights as an uninterrupted one. So a stage may depend only on
    the config, `rounds_done` and what `state_dict` saves, and must take its seeds from the first
    two. It must not depend on the number of workers.
    """

    def train_stage(
        self, rounds_done: int, workers: Workers, report: Callable[[int], None]
    ) -> CurvePoint:
        """Play and learn from some more rounds. The learner chooses how many.

        `report` takes the run's total of rounds so far, for the progress bar. The result is the
        stage's point of the learning curve, whose `rounds` must exceed `rounds_done`.
        """

    def state_dict(self) -> dict[str, Array]:
        """Return all that is needed to resume, as finite arrays that no later stage modifies."""

    def load_state_dict(self, state: dict[str, Array]) -> None:
        """Restore a `state_dict`.

        A `LookupError`, `RuntimeError` or `ValueError` is reported as a damaged checkpoint.
        """

    def result(self) -> tuple[str, dict[str, Array], dict[str, Any]]:
        """Return the `model`, `arrays` and `details` of the `Weights` that it has learned."""

    def write_files(self) -> None:
        """Write any files of its own that go with the weights."""

    def close(self) -> None:
        """Release any resources, and restore any global settings that the learner changed."""


def create_learner(config: TrainingConfig, weights_path: Path) -> Learner:
    """Return a new learner for a run. Any further files that it writes go beside the weights.

    Each learner is imported only when it is chosen, as some need packages from the `train` extra.
    """
    if config.any_rules:
        checks.require_extra("train", "training for any rules", "torch")
        from agents.training.multi_rule import MultiRuleLearner

        return MultiRuleLearner(config)
    if config.algo in ALGORITHMS:
        checks.require_extra("train", config.algo, "torch", "sb3_contrib", "tensorboard")
        from agents.training.sb3 import Sb3Learner

        model_path = companion_file(weights_path, MODEL_SUFFIX)
        return Sb3Learner(config, model_path, log_folder=companion_file(weights_path, "-logs"))
    from agents.training.rollout import RolloutLearner

    return RolloutLearner(config)
