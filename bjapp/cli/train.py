"""`bjenv train`."""

import shlex
from argparse import Namespace

import agents
from agents.storage.files import ANY_RULES, WEIGHTS_SUFFIX, companion_file
from agents.training.hyperparameters import HYPERPARAMETER_HELP
from bjapp.cli import INTERRUPTED, options
from bjapp.cli.options import command_line, flag_of
from bjapp.reports import figures
from bjapp.terminal import console
from bjenv import Rules, checks, parsing
from bjenv.checks import InputError
from bjenv.game.rules import RULE_SPECS, describe_rules


def run(arguments: Namespace) -> int:
    try:
        training = _train(arguments)
    except agents.TrainingInterrupted as stopped:
        words = [word for word in arguments.argv[1:] if word != "--resume"]
        if not arguments.out:  # other runs may be unfinished too
            words += ["--out", str(stopped.checkpoint.with_suffix(WEIGHTS_SUFFIX))]
        console.note(f"\nStopped after {stopped.rounds:,} rounds. Checkpoint: {stopped.checkpoint}")
        console.note(f"Go on with: {command_line('train', *words, '--resume')}")
        return INTERRUPTED
    path, status = training.path, 0
    print(f"Wrote {path}")
    if training.agent.metadata["model"] == "network":
        print(f"Stable-Baselines3 model: {companion_file(path, '.zip')}")
        print(f"TensorBoard logs: {companion_file(path, '-logs')}")
    try:
        _judge(training, arguments.workers)
    except KeyboardInterrupt:
        again = command_line(
            "evaluate", str(path), "basic", "--report", str(companion_file(path, ".html"))
        )
        console.note(
            f"\nInterrupted. The agent and its learning curve are saved; to judge it: {again}"
        )
        status = INTERRUPTED
    print(f"\nPlay with it: {command_line('play', '--agent', str(path))}")
    return status


def _train(arguments: Namespace) -> agents.Training:
    passed = ("algo", "observe", "rounds", "seed", "out", "resume", "workers", "cluster")
    changes = {name: value for name in HYPERPARAMETER_HELP if (value := getattr(arguments, name))}
    rules = _rules_to_learn(arguments)
    with console.progress_bar() as bar:

        def progress(stage: str, done: int, total: int) -> None:
            if (
                rules == ANY_RULES and not done and arguments.rounds is None
            ):  # the bar would guess hours
                console.note("This takes 15 to 20 minutes on two cores. It starts slowly.")
            bar(stage, done, total)

        return agents.train(
            rules,
            count=options.given_count(arguments),
            tuning=changes,
            progress=progress,
            command=shlex.join(["python", "train.py", *arguments.argv[1:]]),
            **{name: getattr(arguments, name) for name in passed},
        )


def _rules_to_learn(arguments: Namespace) -> Rules | str | None:
    if parsing.normalize(arguments.rules or "") != ANY_RULES:
        return options.given_rules(arguments)
    for name in RULE_SPECS:
        if getattr(arguments, name):
            raise InputError(
                f"{flag_of(name)} cannot go with --rules any, which learns every table"
            )
    return ANY_RULES


def _judge(training: agents.Training, workers: int | None) -> None:
    players = [training.agent, agents.load("basic", training.agent.rules)]
    rounds = min(max(training.curve[-1].rounds, 100_000), training.agent.default_rounds)
    with console.progress_bar() as progress:
        results = agents.evaluate(players, rounds=rounds, workers=workers, progress=progress)
    mine, basic = results
    print(f"\nRules: {describe_rules(mine.rules)}.")
    print(f"Over {mine.rounds:,} fresh rounds, less their luck (± one standard error):")
    print(f"  flat bets    {figures.flat(mine)} a round; basic strategy: {figures.flat(basic)}")
    print(f"  bets 1 to 8  {figures.mean(mine)} units a round, SCORE {figures.score(mine)}")
    print(f"  regret       {figures.regret(mine)}; basic strategy: {figures.regret(basic)}\n")
    try:
        checks.require_extra("plots", "it", "matplotlib", "jinja2")
    except checks.MissingExtraError as missing:
        print(f"The report is skipped, as {missing}")
        return
    from bjapp.reports import page

    page.write_report(
        report := companion_file(training.path, ".html"), [(players, results)], trained=True
    )
    print(f"Report: {report}")
