# The public names. `__init__.py` reads this file, and imports each name when it is first used.

from . import text
from .evaluation.charts import Chart, IndexPlay, chart, index_plays
from .evaluation.results import CountResult, Difference, Evaluation, Outcomes
from .evaluation.run import EvaluationInterrupted, evaluate
from .evaluation.trips import Trip
from .policies.agent import Advice, Agent, RulesMismatchWarning
from .policies.trained import TrainedAgent
from .registry import NAMES, load
from .storage.schema import CurvePoint
from .training.export import export
from .training.run import Training, TrainingInterrupted, train
from .workers import ClusterLostError

__all__ = [
    "NAMES",
    "Advice",
    "Agent",
    "Chart",
    "ClusterLostError",
    "CountResult",
    "CurvePoint",
    "Difference",
    "Evaluation",
    "EvaluationInterrupted",
    "IndexPlay",
    "Outcomes",
    "RulesMismatchWarning",
    "TrainedAgent",
    "Training",
    "TrainingInterrupted",
    "Trip",
    "chart",
    "evaluate",
    "export",
    "index_plays",
    "load",
    "text",
    "train",
]
