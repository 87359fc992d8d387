# The public names. `__init__.py` reads this file, and imports each name when it is first used.

from ._agent import Advice, Agent
from ._catalog import NAMES, RulesMismatchWarning, load
from ._charts import Chart, IndexPlay, chart, index_plays
from ._evaluation import EvaluationInterrupted, evaluate
from ._export import export
from ._results import CountResult, Evaluation
from ._trained import TrainedAgent
from ._training.run import Training, TrainingInterrupted, train
from ._training.settings import CurvePoint

__all__ = [
    "NAMES",
    "Advice",
    "Agent",
    "Chart",
    "CountResult",
    "CurvePoint",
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
