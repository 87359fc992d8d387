"""`bjenv train`."""

import shlex
from argparse import Namespace

import agents
from agents.evaluation.seating import seat_players
from agents.storage.places import beside
from agents.storage.weights import SUFFIX
from bjapp.cli import options
from bjapp.cli._status import INTERRUPTED
from bjapp.inputs.commands import command_line
from bjapp.reports import figures
from bjapp.terminal import console
from bjenv import checks


def run(arguments: Namespace) -> int:
    rules, count = options.given_rules(arguments), options.given_count(arguments)
    checks.require("train", "training", "torch", "matplotlib", "jinja2")
    from bjapp.reports import page

    asked = [word for word in arguments.argv[1:] if word != "--resume"]
    passed = ("algo", "observe", "rounds", "seed", "out", "resume", "workers", "cluster")
    try:
        with console.progress_bar() as progress:
            training = agents.train(
                rules,
                count=count,
                progress=progress,
                command=shlex.join(["python", "train.py", *asked]),
                **{name: getattr(arguments, name) for name in passed},
            )
    except agents.TrainingInterrupted as stopped:
        console.note(f"\nStopped after {stopped.rounds:,} rounds. Checkpoint: {stopped.checkpoint}")
        if not arguments.out:  # other runs may be unfinished too
            asked += ["--out", str(stopped.checkpoint.with_suffix(SUFFIX))]
        console.note(f"Go on with: {command_line('train', *asked, '--resume')}")
        return INTERRUPTED
    agent, report = training.agent, beside(training.path, ".html")
    print(f"Wrote {training.path}")
    if (model := beside(training.path, ".zip")).exists() and arguments.algo in ("ppo", "dqn"):
        print(f"Stable-Baselines3 model: {model}")
        print(f"TensorBoard logs: {beside(training.path, '-logs')}")
    (seated,), _ = seat_players([agent])
    rounds = min(max(2 * training.curve[-1].rounds, 100_000), seated.usual_rounds)
    players = [agent, agents.load("basic", agent.rules)]
    with console.progress_bar() as progress:
        results = agents.evaluate(
            players, rounds=rounds, workers=arguments.workers, count=count, progress=progress
        )
    page.write_report(report, [(players, results)], curve=training.curve)
    mine, basic = results
    print(f"Report: {report}\n\nOver {mine.rounds:,} fresh rounds (± one standard error):")
    print(f"  flat bets    {figures.flat(mine)} a round; basic strategy: {figures.flat(basic)}")
    print(f"  bets 1 to 8  {figures.mean(mine)} units a round, SCORE {figures.score(mine)}")
    print(f"  regret       {figures.regret(mine)}; basic strategy: {figures.regret(basic)}")
    print(f"\nPlay with it: {command_line('play', '--agent', str(training.path))}")
    return 0
