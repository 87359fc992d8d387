"""The command `bjenv train`, which trains an agent, evaluates it and writes its report."""

import shlex
from argparse import Namespace
from pathlib import Path

import agents
from agents.evaluation.run import evaluate_agents
from agents.registry import load_agents
from agents.storage.files import ANY_RULES, WEIGHTS_SUFFIX, companion_file
from agents.training.algorithms import ALGORITHMS, hyperparameter_examples
from agents.training.checkpoint import MODEL_SUFFIX, REPORT_SUFFIX, check_companion
from bjapp.cli import INTERRUPTED, options
from bjapp.cli.options import command_line, flag_name
from bjapp.reports import figures
from bjapp.terminal import console
from bjenv import Rules, checks, parsing
from bjenv.checks import InputError
from bjenv.game.money import format_bets
from bjenv.game.rules import RULE_SPECS

# `agents.train` takes these under the same names, as they are parsed.
_PLAIN_FLAGS = ["algo", "observe", "rounds", "seed", "bets", "luck_free", "task"]
_PLAIN_FLAGS += ["out", "resume", "workers", "cluster"]


def run(arguments: Namespace) -> int:
    try:
        training = _train(arguments)
    except agents.TrainingInterrupted as interrupt:
        checkpoint = interrupt.checkpoint
        words = [word for word in arguments.argv[1:] if word != "--resume"]
        if not arguments.out:  # the file is named, because other runs may be unfinished too
            words += ["--out", str(checkpoint.with_suffix(WEIGHTS_SUFFIX))]
        console.note(f"\nStopped after {interrupt.rounds:,} rounds. Checkpoint: {checkpoint}")
        console.note(f"Go on with: {command_line('train', *words, '--resume')}")
        return INTERRUPTED
    path = training.path
    print(parsing.printable(f"Wrote {path}"))
    if training.agent.metadata["algorithm"] in ALGORITHMS:
        print(parsing.printable(f"Stable-Baselines3 model: {companion_file(path, MODEL_SUFFIX)}"))
        print(parsing.printable(f"TensorBoard logs: {companion_file(path, '-logs')}"))
    task = training.agent.metadata["details"].get("task")
    status = 0
    try:
        _evaluate_and_report(training, task, arguments.workers)
    except KeyboardInterrupt:
        report = companion_file(path, REPORT_SUFFIX)
        flags = ["--task", task] if task else []
        command = command_line("evaluate", str(path), "basic", *flags, "--report", str(report))
        console.note(
            f"\nInterrupted. The agent and its learning curve are saved; to evaluate it: {command}"
        )
        status = INTERRUPTED
    print(f"\nPlay with it: {command_line('play', '--agent', str(path))}")
    return status


def _train(arguments: Namespace) -> agents.Training:
    flags = vars(arguments)
    hyperparameters = {n: flags[n] for n in hyperparameter_examples() if flags[n] is not None}
    rules = _rules_or_any(arguments)
    if arguments.out:
        check_companion(options.output_file(arguments.out), REPORT_SUFFIX, _is_report)
    is_full_multi_rule_run = rules == ANY_RULES and arguments.rounds is None
    with console.progress_bar() as update_bar:

        def progress(label: str, done: int, total: int) -> None:
            # From this run's slow first stages, the progress bar would predict hours.
            if is_full_multi_rule_run and done == 0:
                console.note("This takes 15 to 20 minutes on two cores. It starts slowly.")
            update_bar(label, done, total)

        return agents.train(
            rules,
            count=options.given_count(arguments),
            progress=progress,
            command=shlex.join(["python", "train.py", *arguments.argv[1:]]),
            hyperparameters=hyperparameters,
            **{name: flags[name] for name in _PLAIN_FLAGS},
        )


def _is_report(path: Path) -> bool:
    with path.open("rb") as file:
        return options.REPORT_SIGNATURE in file.read(1000)


def _rules_or_any(arguments: Namespace) -> Rules | str | None:
    if parsing.normalize(arguments.rules or "") != ANY_RULES:
        return options.given_rules(arguments)
    if given := [name for name in RULE_SPECS if getattr(arguments, name)]:
        raise InputError(
            f"{flag_name(given[0])} cannot go with --rules any, which learns every table"
        )
    return ANY_RULES


def _evaluate_and_report(training: agents.Training, task: str | None, workers: int | None) -> None:
    loaded, game = load_agents([training.agent, "basic", "hilo", "advisor"], task=task)
    players, rivals = loaded[:2], loaded[2:]
    rounds = min(max(training.curve[-1].rounds, 100_000), training.agent.default_rounds)
    with console.progress_bar() as progress:
        results = evaluate_agents(players, game, rounds=rounds, workers=workers, progress=progress)
        counter, advisor = evaluate_agents(
            rivals, game, rounds=rounds, workers=workers, regret_shoes=0, progress=progress
        )
    trained = results[0]
    verdict = figures.verdict_text(trained, counter, advisor)
    print(f"\n{verdict}\n\n{figures.rules_text(trained)}")
    print(f"Over {trained.rounds:,} new rounds, with their luck taken out (± one standard error):")
    flat, basic_flat = map(figures.flat_return_text, results)
    regret, basic_regret = map(figures.regret_text, results)
    mean, score = figures.mean_text(trained), figures.score_text(trained)
    if task:
        task_return, basic_return = map(figures.task_return_text, results)
        print(f"  task return  {task_return} an episode; basic strategy: {basic_return}")
    print(f"  flat bets    {flat} a round; basic strategy: {basic_flat}")
    print(f"  {f'bets {format_bets(trained.bets)}':11}  {mean} units a round")
    counter_score, advisor_score = map(figures.score_text, (counter, advisor))
    print(f"  SCORE        {score}; hilo: {counter_score}; advisor: {advisor_score}")
    print(f"  regret       {regret}; basic strategy: {basic_regret}")
    print(figures.rewards_text([trained]).strip(), end="\n\n")
    try:
        checks.require_extra("plots", "it", "matplotlib", "jinja2")
    except checks.MissingExtraError as error:
        print(f"The report is skipped, as {error}")
        return
    from bjapp.reports import page

    report = companion_file(training.path, REPORT_SUFFIX)
    page.write_report(report, [(players, results)], figures.MoneyOptions(), verdict=verdict)
    print(parsing.printable(f"Report: {report}"))
