"""`bjenv train`."""

import shlex
from argparse import Namespace

import agents
from agents._training.run import beside
from bjapp import console, figures
from bjapp.cli import INTERRUPTED
from bjapp.commands import options
from bjenv import _checks


def run(arguments: Namespace) -> int:
    rules, count = options.given_rules(arguments), options.given_count(arguments)
    _checks.require("train", "training", "torch", "matplotlib", "jinja2")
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
        console.note(f"Go on with: {options.command_line('train', *asked, '--resume')}")
        return INTERRUPTED
    agent, report = training.agent, beside(training.path, ".html")
    print(f"Wrote {training.path}")
    if (model := beside(training.path, ".zip")).exists() and arguments.algo in ("ppo", "dqn"):
        print(f"Stable-Baselines3 model: {model}")
        print(f"TensorBoard logs: {beside(training.path, '-logs')}")
    rounds = min(max(2 * training.curve[-1].rounds, 100_000), agent._usual_rounds)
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
    print(f"\nPlay with it: {options.command_line('play', '--agent', str(training.path))}")
    return 0
