"""Who plays: baselines, trained agents, training and evaluation. See docs/agents.md."""

from agents._agent import Advice, Agent
from agents._catalog import NAMES, RulesMismatchWarning, load
from agents._evaluation import EvaluationInterrupted, evaluate
from agents._export import export
from agents._results import CountResult, Evaluation
from agents._trained import TrainedAgent
from agents._training.run import Training, TrainingInterrupted, train

__all__ = [
    "NAMES",
    "Advice",
    "Agent",
    "CountResult",
    "Evaluation",
    "EvaluationInterrupted",
    "RulesMismatchWarning",
    "TrainedAgent",
    "Training",
    "TrainingInterrupted",
    "evaluate",
    "export",
    "load",
    "train",
]
