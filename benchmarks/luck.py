"""What taking the luck out buys, in evaluation and in training: `python benchmarks/luck.py`.

The time to a given error bar is a run's time × its error², so the rounds cancel out of each ratio.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from speed import Trial, announced_yardstick, compare, rate, simulator

import agents

# The command prints its own peak memory as it ends, in kB on Linux.
TRAIN = (
    "import resource, sys; from bjapp.cli import main; main(['train', '--out', sys.argv[1]]); "
    "print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)"
)


def precision(name: str, rounds: int, raw: bool) -> Trial:
    agent = agents.load(name)

    def trial() -> float:
        start = time.perf_counter()
        result = agents.evaluate(agent, rounds=rounds, workers=1, regret_shoes=0, raw=raw)
        return 1 / ((time.perf_counter() - start) * result.stderr**2)

    return trial


def main() -> None:
    yardstick = announced_yardstick()
    for name, rounds in (("basic", 8_000_000), ("advisor", 4_000_000), ("ppo", 150_000)):
        steady, plain = precision(name, rounds, raw=False), precision(name, rounds, raw=True)
        compare(f"{name}: to the same error bar, sooner", "times", steady, plain, repeats=5)
    for name, rounds in (("basic", 17_000_000), ("advisor", 5_000_000)):
        compare(f"{name}: raw rounds", "Y", simulator(name, rounds), yardstick)
    with tempfile.TemporaryDirectory() as folder:
        out, peaks = Path(folder, "advisor.safetensors"), []

        def train() -> None:
            printed = subprocess.check_output([sys.executable, "-c", TRAIN, out])
            peaks.append(int(printed.split()[-1]))

        compare("python train.py, on every core", "Y steps", yardstick, lambda: rate(1, train), 3)
        print(f"its peak memory: {peaks[-1] / 1e6:.2f} GB")
        result = agents.evaluate(out, rounds=100_000_000, regret_shoes=1000)
    print(f"its regret: {result.regret:.5%} ± {100 * (result.regret_stderr or 0):.5f}")
    print(f"its SCORE: {result.score:.2f} ± {result.score_stderr:.2f}")


if __name__ == "__main__":
    main()
