"""Evaluation and training on Dask. The tests start every scheduler and worker, on loopback."""

import contextlib
import functools
import os
import re
import signal
import subprocess
import sys

import pytest
from distributed import Client, LocalCluster
from support import ROOT

import agents
from agents.workers import open_workers

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
SHORT_EVALUATION = ("evaluate", "basic", "--rounds", "1000", "--regret-shoes", "0")


def test_threads_and_a_cluster_that_loses_a_worker_give_identical_results(tmp_path):
    def run(**options):
        players = ["advisor", "hilo", "random"]
        results = agents.evaluate(players, rounds=1_500_000, seed=7, regret_shoes=4, **options)
        return [(result, result.difference) for result in results]

    def weights(*rules, **options):
        out = tmp_path / "agent.safetensors"
        return agents.train(*rules, rounds=5000, out=out, **options).path.read_bytes()

    def kill_midway(stage, done, total):
        if done > total / 3 and len(workers) == 2:
            os.kill(workers.pop(), signal.SIGTERM)

    expected = run(workers=1)
    assert run(workers=2) == expected
    with LocalCluster(n_workers=2, **LOOPBACK) as cluster, Client(cluster) as client:
        assert weights(cluster=client) == weights(workers=1)
        with pytest.raises(ValueError, match="cannot share a text policy's replies"):
            agents.evaluate(agents.text.policy(list), cluster=client)
        multi_rule_weights = functools.partial(weights, "any", observe="count")
        assert multi_rule_weights(cluster=client) == multi_rule_weights(workers=1)
        workers = list(client.run(os.getpid).values())
        assert run(cluster=cluster.scheduler_address, progress=kill_midway) == expected
        assert len(workers) == 1


@contextlib.contextmanager
def dask_process(role, *args, setup_code=""):
    """Start a scheduler or a worker after `setup_code`. Yield it, and the scheduler's address."""
    code = f"import sys; {setup_code}\nfrom distributed.cli.dask_{role} import main; main()"
    flags = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    flags += ["--port", "0"] if role == "scheduler" else ["--no-nanny", "--nthreads", "1"]
    command = [sys.executable, "-c", code, *args, *flags]
    with subprocess.Popen(command, cwd=ROOT, stderr=subprocess.PIPE, text=True) as process:
        try:
            ready = "Scheduler at:" if role == "scheduler" else "Registered to:"
            line = next(line for line in process.stderr if ready in line)
            yield process, re.search(r"tcp://\S+", line)[0]
        finally:
            process.kill()


def test_a_worker_that_lacks_this_bjenv_is_refused_even_if_it_joins_late(bjenv):
    without_bjenv = "sys.modules['bjenv'] = None"
    another_version = "import bjenv; bjenv.__version__ = '0.1.0'"
    with dask_process("scheduler", setup_code=without_bjenv) as (_, address):
        with dask_process("worker", address, setup_code=without_bjenv) as (worker, _):
            line = bjenv(*SHORT_EVALUATION, "--cluster", address, status=2)
            assert re.search("worker cannot run this: import of bjenv.*every worker needs", line)
            worker.terminate()
            worker.wait()
        with (
            pytest.warns(UserWarning, match="has no workers"),
            open_workers(cluster=address) as pool,
            dask_process("worker", address, setup_code=another_version),
            pytest.raises(ValueError, match=r"it has bjenv 0\.1\.0; every worker needs"),
        ):
            list(pool.run([os.getpid]))


@pytest.mark.parametrize("stop", ["kill", "terminate"])
def test_no_workers_and_then_a_stopped_scheduler(stop):
    with dask_process("scheduler") as (scheduler, address):
        # The command prints a line once it has results, and only then is the scheduler stopped.
        code = (
            "import sys; from agents.evaluation.statistics import Accumulator as A\n"
            "from bjapp.cli import main\n"
            "plus = A.plus\n"
            "A.plus = lambda acc, *args: acc.rounds and print(flush=True) or plus(acc, *args)\n"
            f"sys.exit(main(['evaluate', 'basic', '--rounds', '1e12', '--cluster', '{address}']))"
        )
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen([sys.executable, "-c", code], cwd=ROOT, **pipes) as run:
            try:
                assert "has no workers; waiting" in run.stderr.readline()
                with dask_process("worker", address):
                    run.stdout.readline()
                    getattr(scheduler, stop)()
                    out, err = run.communicate(timeout=120)
            finally:
                run.kill()
    (line,) = (line for line in err.splitlines() if not re.search("Compiling|left$", line))
    assert line.endswith("has stopped; these are the figures so far")
    assert (run.returncode, "SCORE" in out) == (2, True)


def test_training_keeps_its_checkpoint_when_the_scheduler_stops(tmp_path):
    out = tmp_path / "agent.safetensors"
    with (
        dask_process("scheduler") as (scheduler, address),
        dask_process("worker", address),
        pytest.raises(agents.ClusterLostError, match="--resume goes on"),
    ):
        agents.train(
            rounds=5000,
            out=out,
            cluster=address,
            progress=lambda stage, done, total: done > 500 and scheduler.kill(),
        )
    assert agents.train(out=out, resume=True).curve[-1].rounds == 5000


def test_a_local_cluster_in_a_script_without_a_main_guard(tmp_path):
    script = tmp_path / "unguarded.py"
    script.write_text("import agents\nagents.evaluate('basic', rounds=10, cluster='local')\n")
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=200)
    assert done.stderr.count("Traceback") == 1
    assert 'if __name__ == "__main__"' in done.stderr.splitlines()[-1]
