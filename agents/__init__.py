"""Who plays: baselines, trained agents, training and evaluation. See docs/agents.md."""

from agents._agent import Advice, Agent
from agents._catalog import NAMES, RulesMismatchWarning, load
from agents._charts import Chart, IndexPlay, chart, index_plays
from agents._evaluation import EvaluationInterrupted, evaluate
from agents._export import export
from agents._results import CountResult, Evaluation
from agents._trained import TrainedAgent
from agents._training.run import Training, TrainingInterrupted, train

__all__ = [
    "NAMES",
    "Advice",
    "Agent",
    "Chart",
    "CountResult",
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
