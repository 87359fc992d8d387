"""Train and score the baselines of docs/tasks.md, print its tables and draw its learning curves.

    python benchmarks/tasks.py [TASK...]

It takes about four CPU hours, and runs on every core. Each result is saved as soon as it is known,
so the command can be stopped at any time, and repeated to go on. It needs the `train` and `plots`
extras.
"""

import argparse
import json
import multiprocessing
import os
import runpy
import signal
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

import agents
import bjenv
from agents.storage.files import write_atomically
from bjenv.engine.state import MAX_CARDS
from bjenv.tasks import TASKS, task_id

ROOT = Path(__file__).parents[1]
SEEDS = (0, 1, 2)
TRAINING_ROUNDS = 20_000_000
SCORED_ROUNDS = 5_000_000  # on the shoes of seed 0, which is the default of `agents.evaluate`
CURVE_ROUNDS = 250_000  # for each point of a learning curve
CURVE_POINTS = 12
AGENTS = ("advisor", "advisor-hilo", "hilo", "ppo", "basic", "random")
DECIMALS = {"play": 6, "bet": 4, "memory": 3, "bankroll": 1, "transfer": 5}
MIN_GAP = 20  # the standard errors between basic strategy and the advisor, for a normalised score
NAMES = bjenv.OBSERVATION_NAMES

Result = dict[str, Any]


@dataclass(frozen=True)
class Baseline:
    """A learner on a task, in one of the two tracks."""

    task: str
    learner: str
    luck_free: bool

    @property
    def rewards(self) -> str:
        return "luck-free" if self.luck_free else "plain"


BASELINES = [
    Baseline(task, learner, luck_free)
    for luck_free in (False, True)
    for task in TASKS
    for learner in ["LSTM" if task == "memory" else "PPO"] + ["DQN"] * (task == "bet" and luck_free)
]


class AllIn:
    """The advisor's play, with a bet of 8 whenever the advisor bets more than 1."""

    def __init__(self) -> None:
        self.advisor = agents.load("advisor")

    def predict(self, observations: np.ndarray, action_masks: np.ndarray) -> np.ndarray:
        actions, _ = self.advisor.predict(observations, action_masks=action_masks)
        smallest_bet = len(bjenv.Action)
        largest_affordable = smallest_bet + action_masks[:, smallest_bet:].sum(axis=1) - 1
        return np.array(np.where(actions > smallest_bet, largest_affordable, actions))


class CardSummer:
    """The advisor, given the unseen cards that follow from the memory task's observations."""

    def __init__(self) -> None:
        self.advisor = agents.load("advisor")
        self.full_shoe = np.array([4] * 9 + [16]) * self.advisor.rules.decks

    def predict(self, observations: np.ndarray, state: Any) -> tuple[np.ndarray, np.ndarray]:
        hand, seen, shuffled = np.split(observations, [-11, -1], axis=1)
        unseen = np.where(shuffled, self.full_shoe, 0 if state is None else state) - seen
        left = unseen.sum(axis=1, keepdims=True)
        counts = np.zeros((len(hand), 2))  # the advisor reads neither count
        full = np.hstack([hand, counts, left / MAX_CARDS, unseen / left])
        return self.advisor.predict(full)[0], unseen


class RuleBlind:
    """The advisor for the standard table, whatever rules the observation shows."""

    def __init__(self) -> None:
        self.advisor = agents.load("advisor", bets=[1])

    def predict(self, observations: np.ndarray) -> np.ndarray:
        return np.array(self.advisor.predict(observations[:, : len(NAMES)])[0])


# Each is a policy that is built on the advisor, with the tasks that it is scored on.
VARIANTS = {
    "advisor, betting 8 or 1": (AllIn, ("bet", "bankroll")),
    "advisor, summing the shown cards": (CardSummer, ("memory",)),
    "advisor, ignoring the rules": (RuleBlind, ("transfer",)),
}


def score(policy: Any, task: str, rounds: float, seed: int = 0) -> Result:
    """Return a policy's return on a task."""
    result = agents.evaluate(
        policy, rounds=max(round(rounds), 1000), task=task, seed=seed, workers=1, regret_shoes=0
    )
    return {
        "return": result.task_return,
        "stderr": result.task_return_stderr,
        "privileged": result.privileged,
    }


@dataclass(frozen=True)
class Reference:
    """A job that scores an agent that is not trained here."""

    task: str
    agent: str
    folder: Path
    fraction: float

    @property
    def path(self) -> Path:
        name = VARIANTS[self.agent][0].__name__ if self.agent in VARIANTS else self.agent
        return self.folder / f"{self.task}-{name}.json"

    def run(self) -> Result:
        policy = VARIANTS[self.agent][0]() if self.agent in VARIANTS else self.agent
        return score(policy, self.task, SCORED_ROUNDS * self.fraction)


@dataclass(frozen=True)
class Run:
    """A job that trains a baseline with one seed, and scores it."""

    baseline: Baseline
    seed: int
    folder: Path
    fraction: float

    @property
    def rounds(self) -> int:
        return round(TRAINING_ROUNDS * self.fraction)

    @property
    def path(self) -> Path:
        task, learner, rewards = self.baseline.task, self.baseline.learner, self.baseline.rewards
        return self.folder / f"{task}-{learner.lower()}-{rewards}-{self.rounds}-{self.seed}.json"

    def run(self) -> Result:
        log = TrainingLog(self)
        policy = (self.train_lstm if self.baseline.learner == "LSTM" else self.train_with_bjenv)(
            log
        )
        return score(policy, self.baseline.task, SCORED_ROUNDS * self.fraction) | log.summary()

    def train_with_bjenv(self, log: "TrainingLog") -> Any:
        """Train as `python train.py --algo ... --task ...` does, or go on from its checkpoint."""
        weights = self.path.with_suffix(".safetensors")
        is_unfinished = weights.with_suffix(".checkpoint").exists()
        if is_unfinished or not weights.exists():
            agents.train(
                algo=self.baseline.learner.lower(),
                task=self.baseline.task,
                luck_free=self.baseline.luck_free,
                rounds=self.rounds,
                seed=self.seed,
                out=weights,
                resume=is_unfinished,
                callback=lambda agent: log.add(agent.curve[-1].rounds, agent),
            )
        return weights

    def train_lstm(self, log: "TrainingLog") -> Any:
        """Train the network of examples/counting.py, which has no checkpoint."""
        import torch  # only now, as it reads the number of threads when it is imported

        train = runpy.run_path(str(ROOT / "examples" / "counting.py"))["train"]
        for rounds, policy in train(self.rounds, self.seed, self.baseline.luck_free):
            log.add(rounds, policy)
        torch.save(policy.state_dict(), self.path.with_suffix(".pt"))
        return policy


class TrainingLog:
    """A run's CPU time and learning curve. They are saved as they grow, and read back on a restart.

    Training resumes from its last checkpoint, so a restart may repeat some stages.
    """

    def __init__(self, run: Run) -> None:
        self._run = run
        self._path = run.path.with_suffix(".log.json")
        self._stages = json.loads(self._path.read_text()) if self._path.exists() else []
        self._start = time.process_time()

    def add(self, rounds: int, policy: Any) -> None:
        """Record a stage, and score the policy if the curve is due another point."""
        run, seconds = self._run, time.process_time() - self._start
        self._stages = [stage for stage in self._stages if stage["rounds"] < rounds]
        previous = self._stages[-1]["rounds"] if self._stages else 0
        stage = {"rounds": rounds, "seconds": seconds}
        if rounds * CURVE_POINTS // run.rounds > previous * CURVE_POINTS // run.rounds:
            # Each seed has its own shoes, so that their noise averages out in the mean curve.
            stage |= score(policy, run.baseline.task, CURVE_ROUNDS * run.fraction, 1 + run.seed)
        self._stages.append(stage)
        write_atomically(self._path, json.dumps(self._stages).encode())
        self._start = time.process_time()

    def summary(self) -> Result:
        return {
            "seconds": sum(stage["seconds"] for stage in self._stages),
            "curve": [
                (each["rounds"], each["return"]) for each in self._stages if "return" in each
            ],
        }


def run_and_save(job: Reference | Run) -> Path:
    """Run a job in a worker process, and save its result."""
    warnings.simplefilter("ignore", agents.RulesMismatchWarning)
    write_atomically(job.path, json.dumps(job.run()).encode())
    return job.path


def run_missing(jobs: list[Reference | Run], processes: int | None) -> None:
    """Run the jobs that have no saved result, each on one core."""
    missing = [job for job in jobs if not job.path.exists()]
    os.environ["OMP_NUM_THREADS"] = "1"
    # The workers ignore Ctrl-C. The pool ends them, and a run loses at most half a minute.
    ignore_interrupts = (signal.SIGINT, signal.SIG_IGN)
    context = multiprocessing.get_context("spawn")
    with context.Pool(processes, signal.signal, ignore_interrupts) as pool:
        for done, path in enumerate(pool.imap_unordered(run_and_save, missing), 1):
            print(f"{done} of {len(missing)}: {path.stem}", file=sys.stderr, flush=True)


def saved_result(job: Reference | Run) -> Result:
    return dict(json.loads(job.path.read_text()))


def formatted(task: str, value: float, stderr: float | None = None) -> str:
    """Format a return, and its standard error if given. One that would show as 0 is rounded up."""
    decimals = DECIMALS[task]
    error = "" if stderr is None else f" ± {max(stderr, 10**-decimals):.{decimals}f}"
    return f"{value:+.{decimals}f}{error}".replace("-", "−")


def reference_rows(tasks: list[str], references: list[Reference]) -> Iterator[list[str]]:
    """Yield the headings, and then each reference agent's returns."""
    yield ["Agent", *tasks]
    cells = {}
    for job in references:
        result = saved_result(job)
        text = formatted(job.task, result["return"], result["stderr"])
        cells[job.agent, job.task] = text + " †" * result["privileged"]
    for agent in dict.fromkeys(job.agent for job in references):
        name, comma, rest = agent.partition(",")
        yield [f"`{name}`{comma}{rest}", *(cells.get((agent, task), "") for task in tasks)]


def baseline_rows(
    results: dict[Baseline, list[Result]], reference: Callable[[str, str], Result]
) -> Iterator[list[str]]:
    """Yield the headings, and then each baseline's returns and cost."""
    yield ["Rewards", "Task", "Learner", "Return", "Normalised", "Each seed", "CPU minutes"]
    for baseline, runs in results.items():
        returns = np.array([run["return"] for run in runs])
        stderr = returns.std(ddof=1) / np.sqrt(len(returns))
        basic, advisor = (reference(baseline.task, agent) for agent in ("basic", "advisor"))
        gap = advisor["return"] - basic["return"]
        normalised = (
            f"{(returns.mean() - basic['return']) / gap:.2f} ± {max(stderr / gap, 0.01):.2f}"
        )
        is_wide = gap > MIN_GAP * np.hypot(basic["stderr"], advisor["stderr"])
        yield [
            baseline.rewards,
            baseline.task,
            baseline.learner,
            formatted(baseline.task, returns.mean(), stderr),
            normalised.replace("-", "−") if is_wide else "",
            ", ".join(formatted(baseline.task, each) for each in returns),
            f"{max(run['seconds'] for run in runs) / 60:.1f}",
        ]


def print_table(rows: Iterator[list[str]]) -> None:
    """Print headings and rows as Markdown."""
    headings = next(rows)
    print(f"| {' | '.join(headings)} |\n{'|---' * len(headings)}|")
    for row in rows:
        print(f"| {' | '.join(row)} |")
    print()


def draw_curves(
    tasks: list[str], results: dict[Baseline, list[Result]], reference: Callable[[str, str], Result]
) -> Figure:
    """Draw a panel for each task. `reference` gives a built-in agent's result on a task."""
    columns = min(len(tasks), 2)
    rows = -(-len(tasks) // columns)
    figure = Figure((5.5 * columns, 3.3 * rows), layout="constrained")
    colours = {"PPO": "#0072b2", "DQN": "#009e73", "LSTM": "#cc79a7"}
    for number, task in enumerate(tasks, 1):
        axes = figure.add_subplot(rows, columns, number)
        basic, advisor = (reference(task, agent)["return"] for agent in ("basic", "advisor"))
        bottom, top = sorted([basic, advisor])
        for baseline, runs in results.items():
            if baseline.task != task:
                continue
            length = min(len(run["curve"]) for run in runs)
            rounds, returns = np.array([run["curve"][:length] for run in runs]).T  # [point, seed]
            x, colour = rounds.mean(axis=1), colours[baseline.learner]
            style = "-" if baseline.luck_free else ":"
            label = f"{baseline.learner}, {baseline.rewards} rewards"
            axes.plot(x, returns.mean(axis=1), style, color=colour, label=label)
            band = returns.min(axis=1), returns.max(axis=1)
            axes.fill_between(x, *band, color=colour, alpha=0.2, linewidth=0)
            # The first points are far below the rest, and would squeeze them together.
            bottom, top = min(bottom, returns[length // 4 :].min()), max(top, returns.max())
        axes.axhline(advisor, color="black", lw=1, label="advisor")
        axes.axhline(basic, color="black", lw=1, ls="--", label="basic strategy")
        margin = 0.08 * (top - bottom)
        axes.set(title=task_id(task), xlabel="Rounds of training", ylabel="Mean episode return")
        axes.set(xlim=(0, None), ylim=(bottom - margin, top + margin))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.spines[["top", "right"]].set_visible(False)
    lines = {str(each.get_label()): each for axes in figure.axes for each in axes.lines}
    by_name = dict(sorted(lines.items()))  # the learners are capitalised, and so come first
    figure.legend(by_name.values(), by_name, loc="outside upper center", ncols=4, frameon=False)
    return figure


def main() -> None:
    """Run what is missing for the chosen tasks, and then report them."""
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("tasks", nargs="*", metavar="TASK", help=f"{', '.join(TASKS)} (default: all)")
    add("--out", type=Path, default=ROOT / "build" / "tasks", help="the folder for the results")
    add("--processes", type=int, help="the number of jobs at once (default: one per core)")
    add("--fraction", type=float, default=1, help="shorten all training and scoring, for a trial")
    args = parser.parse_args()
    if unknown := set(args.tasks) - set(TASKS):
        parser.error(f"unknown task {unknown.pop()!r}; choose from {', '.join(TASKS)}")
    tasks = [task for task in TASKS if task in args.tasks or not args.tasks]
    folder = args.out if args.fraction == 1 else args.out / f"fraction-{args.fraction:g}"
    folder.mkdir(parents=True, exist_ok=True)

    references = [
        Reference(task, agent, folder, args.fraction)
        for agent in (AGENTS[0], *VARIANTS, *AGENTS[1:])
        for task in tasks
        if agent in AGENTS or task in VARIANTS[agent][1]
    ]
    runs = {
        baseline: [Run(baseline, seed, folder, args.fraction) for seed in SEEDS]
        for baseline in BASELINES
        if baseline.task in tasks
    }
    by_seed = [run for seed_runs in zip(*runs.values(), strict=True) for run in seed_runs]
    try:
        run_missing([*by_seed, *references], args.processes)
    except KeyboardInterrupt:
        sys.exit("\nStopped. Repeat the command to go on.")

    def reference(task: str, agent: str) -> Result:
        return saved_result(Reference(task, agent, folder, args.fraction))

    results = {baseline: list(map(saved_result, jobs)) for baseline, jobs in runs.items()}
    print_table(reference_rows(tasks, references))
    print_table(baseline_rows(results, reference))
    picture = folder / "tasks.png"
    draw_curves(tasks, results, reference).savefig(picture, dpi=100)
    print(f"Wrote {picture}")


if __name__ == "__main__":
    main()
