"""Measure the time that the control variate saves in evaluation, and the cost of default training.

    python benchmarks/luck.py

The time to reach a given standard error is proportional to a run's time × its squared standard
error, so the ratios do not depend on the number of rounds.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from speed import Trial, compare, rate, simulator, start_yardstick

import agents

# Runs the training command, and then prints its peak memory, which Linux gives in kB.
TRAIN_SCRIPT = (
    "import resource, sys; from bjapp.cli import main; main(['train', '--out', sys.argv[1]]); "
    "print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)"
)


def precision(name: str, rounds: int, raw: bool) -> Trial:
    """Return a trial of the precision (1 ÷ stderr²) that an evaluation gains in a second."""
    agent = agents.load(name)

    def trial() -> float:
        start = time.perf_counter()
        result = agents.evaluate(agent, rounds=rounds, workers=1, regret_shoes=0, raw=raw)
        return 1 / ((time.perf_counter() - start) * result.stderr**2)

    return trial


def measure_training(yardstick: Trial) -> None:
    """Print the time and memory of the default training run, and how well its agent plays."""
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "advisor.safetensors")
        peaks = []

        def train() -> None:
            output = subprocess.check_output([sys.executable, "-c", TRAIN_SCRIPT, out])
            peaks.append(int(output.split()[-1]))

        name = "python train.py, on every core"
        compare(name, "Y steps", yardstick, lambda: rate(1, train), repeats=3)
        print(f"its peak memory: {peaks[-1] / 1e6:.2f} GB")
        result = agents.evaluate(out, rounds=100_000_000, regret_shoes=1000)
    print(f"its regret: {result.regret:.5%} ± {100 * (result.regret_stderr or 0):.5f}")
    print(f"its SCORE: {result.score:.2f} ± {result.score_stderr:.2f}")


def main() -> None:
    yardstick = start_yardstick()
    for name, rounds in (("basic", 8_000_000), ("advisor", 4_000_000), ("ppo", 150_000)):
        luck_free = precision(name, rounds, raw=False)
        raw = precision(name, rounds, raw=True)
        compare(f"{name}: speed-up to the same error", "times", luck_free, raw, repeats=5)
    for name, rounds in (("basic", 17_000_000), ("advisor", 5_000_000)):
        compare(f"{name}: raw rounds", "Y", simulator(name, rounds), yardstick)
    measure_training(yardstick)


if __name__ == "__main__":
    main()
