# The public names. `__init__.py` reads this file, and imports each name when it is first used.

from .catalog import NAMES, load
from .evaluation.charts import Chart, IndexPlay, chart, index_plays
from .evaluation.contest import EvaluationInterrupted, evaluate
from .evaluation.results import CountResult, Difference, Evaluation
from .policies.agent import Advice, Agent
from .policies.players import RulesMismatchWarning
from .policies.trained import TrainedAgent
from .storage.curve import CurvePoint
from .training.export import export
from .training.run import Training, TrainingInterrupted, train
from .workers.running import ClusterLostError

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
    "RulesMismatchWarning",
    "TrainedAgent",
    "Training",
    "TrainingInterrupted",
    "chart",
    "evaluate",
    "export",
    "index_plays",
    "load",
    "train",
]
