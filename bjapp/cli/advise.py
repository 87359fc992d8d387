"""`bjenv advise`: solve one decision exactly, give a bet, or follow a game with real cards."""

import contextlib
import json
from argparse import Namespace
from dataclasses import dataclass
from typing import Any

from rich.text import Text

from agents import Advice, Agent
from agents.policies.agent import needs_history_error
from agents.registry import load_agents, open_agent
from agents.strategy.model import CountingMethod, count_text
from bjapp.cli import options
from bjapp.coach.coach import counting_method_of
from bjapp.coach.live import LiveGame, read_round
from bjapp.coach.reasons import true_count_text
from bjapp.terminal import console
from bjenv import Rules, parse_cards, parsing, solver
from bjenv.checks import InputError
from bjenv.game.cards import hand_total, parse_card
from bjenv.game.counting import HI_LO
from bjenv.game.money import smallest_nonzero_bet
from bjenv.game.rules import describe_rules
from bjenv.game.shoes import cut_card, shuffles_every_round
from bjenv.game.situation import full_shoe

_GOOD = "bold green"
_LIVE_HELP = """\
T6 9              a new round: your cards, and the dealer's
+5                a card for the hand in play
seen K72          any other cards, the dealer's later ones included
split, double     you do that
stand             you are done with this hand
undo, shuffle, q  take back a line; a new shoe; quit
This is for practice at home: casinos forbid such aids, and in many places the law does."""


def run(args: Namespace) -> int:
    has_hand = bool(args.cards or args.hand or args.up)
    if args.live and (has_hand or args.json):
        raise InputError("--live reads your cards line by line, and cannot go with them or --json")
    if args.hands > 1 and not has_hand:
        raise InputError("--hands needs a hand")
    if has_hand and (args.bankroll is not None or args.min_bet or args.max_bet):
        raise InputError("--bankroll, --min-bet and --max-bet are for a bet; leave out the hand")
    rules, count = options.given_rules(args, [args.agent]), options.given_count(args)
    agent = None
    if args.agent or not has_hand:
        source = open_agent(args.agent or "advisor", args.seed)
        (agent,), config = load_agents([source], rules=rules, count=count)
        rules, count = agent.rules, config.count
        if agent.needs_history():
            raise needs_history_error(agent)
    counting = counting_method_of(agent, count or HI_LO)
    game = LiveGame(rules or Rules()).seeing(parse_cards(" ".join(args.seen or [])))

    if has_hand or not agent:
        _solve_hand(args, game, counting, agent)
    elif args.live:
        _follow(_Adviser(args, agent, counting), game)
    elif args.json:
        advice = _Adviser(args, agent, counting).bet(game)
        fields = {"action": "bet", "bet": advice.bet, "spots": advice.spots, "edge": advice.edge}
        print(json.dumps(fields | _counts(game, counting), indent=2))
    else:
        console.new_console().print(*_Adviser(args, agent, counting).lines(game), sep="\n")
    return 0


@dataclass(frozen=True)
class _Adviser:
    args: Namespace
    agent: Agent
    counting: CountingMethod

    def bet(self, game: LiveGame) -> Advice:
        unseen = full_shoe(game.rules) if shuffles_every_round(game.rules) else game.unseen
        low, high = self.args.min_bet, self.args.max_bet
        if low and not high:  # the agent keeps its spread
            high = low * max(self.agent.bets) // smallest_nonzero_bet(self.agent.bets)
        return self.agent.advise_bet(unseen, self.args.bankroll, min_bet=low, max_bet=high)

    def lines(self, game: LiveGame, may_be_over: bool = False) -> list[Text]:
        """Return the count, and what the agent would do next."""
        agent, unseen = self.agent, game.unseen
        counts = _count_text(game, self.counting).capitalize()
        lines = [Text(f"{counts}, {sum(unseen)} cards unseen")]
        if game.offers_insurance:
            lines.append(
                Text.assemble("Insurance: ", (agent.advise_insurance(unseen).action, _GOOD))
            )
        if game.hand and game.up:
            number = f"Hand {game.hands - len(game.open_hands) + 1} of {game.hands}: "
            line = Text(f"{number if game.hands > 1 else ''}{_hand_text(game)}: ")
            if game.legal:
                line.append(
                    agent.advise(game.hand, game.up, unseen, hands=game.hands).action, _GOOD
                )
            lines.append(line if game.legal else line + "type its next card")
        if may_be_over or not game.hand:
            advice = self.bet(game)
            bet = f"{advice.bet:,}" if advice.bet else "sit out"
            bet = f"{advice.spots} x {bet}" if advice.spots > 1 else bet
            edge = "" if advice.edge is None else f" (your edge is {advice.edge:+.2%})"
            label = "If the round is over, the next bet: " if game.hand else "Next bet: "
            lines.append(Text.assemble(label, (bet, _GOOD), edge))
            if game.up and not may_be_over:
                lines.append(Text("Before you bet, type seen and the dealer's other cards.", "dim"))
            if len(game.seen) >= cut_card(game.rules) and not shuffles_every_round(game.rules):
                lines.append(Text("The cut card is due: type shuffle if the dealer does.", "dim"))
        return lines


def _follow(adviser: _Adviser, game: LiveGame) -> None:
    screen, games = console.new_console(), [game]
    first_lines = adviser.lines(game)
    screen.print(f"Advice from {adviser.agent.name}. Rules: {describe_rules(game.rules)}.")
    screen.print(_LIVE_HELP, style="dim")
    screen.print(*first_lines, sep="\n")
    with contextlib.suppress(console.Quit):
        while True:
            line = parsing.normalize(console.ask(screen, "> "))
            if not line or line in console.HELP_WORDS:
                screen.print(_LIVE_HELP, style="dim")
                continue
            try:
                changed = games[:-1] if line == "undo" else [*games, games[-1].after(line)]
                if not changed:
                    raise InputError("there is nothing to undo")
                # Seen cards may be the other players' before a move, or the dealer's after a stand.
                screen.print(*adviser.lines(changed[-1], line.startswith("seen")), sep="\n")
                games = changed
            except InputError as error:
                screen.print(f"{parsing.as_sentence(error)} Nothing has changed.", style="yellow")


def _solve_hand(
    args: Namespace, game: LiveGame, counting: CountingMethod, agent: Agent | None
) -> None:
    if args.hand and args.cards and (args.up or len(parse_cards(" ".join(args.cards))) > 1):
        raise InputError("give your cards with --hand or without a flag, and not both ways")
    up_card = [str(parse_card(args.up))] if args.up else []
    hand, up = read_round(" ".join([*(args.hand or []), *args.cards, *up_card]))
    if args.hand and not (args.up or args.cards):
        raise InputError("give the dealer's up card too, with --up")
    game = LiveGame(game.rules, game.seen, up, (tuple(hand),), args.hands).seeing([*hand, up])
    values = solver.action_values(game.rules, hand, up, game.unseen, hands=args.hands)
    best = max(values, key=values.__getitem__)
    advice: dict[str, Any] = {"action": best, "values": values, **_counts(game, counting)}
    if agent:
        advice["agent_action"] = agent.advise(hand, up, game.unseen, hands=args.hands).action
    if game.offers_insurance:
        advice["insurance"] = solver.insurance_value(game.rules, game.unseen)
    if args.json:
        print(json.dumps(advice, indent=2))
        return

    screen = console.new_console()
    if (value := advice.get("insurance")) is not None:
        screen.print(f"Insurance: {'take it' if value > 0 else 'decline'} ({value:+.4f}).")
    screen.print(f"{_hand_text(game)}, {_count_text(game, counting)}:", Text(best, _GOOD))
    for move, value in sorted(values.items(), key=lambda item: -item[1]):
        screen.print(f"  {move:10}{value:+.4f}", style="bold" if move == best else "")
    rules = describe_rules(game.rules)
    screen.print(f"Exact expected wins for each chip bet. Rules: {rules}.", style="dim")
    if agent:
        screen.print(f"{agent.name} would {advice['agent_action']}.")


def _counts(game: LiveGame, counting: CountingMethod) -> dict[str, float]:
    return {
        "running_count": counting.running_count(game.rules.decks, game.unseen),
        "true_count": counting.system.true_count(game.unseen),
    }


def _count_text(game: LiveGame, counting: CountingMethod) -> str:
    """Give the running count, and the true count if the method has one."""
    running = count_text(counting.running_count(game.rules.decks, game.unseen))
    true_count = true_count_text(counting, game.rules.decks, game.unseen)
    return f"running count {running}" + (f", true count {true_count}" if true_count else "")


def _hand_text(game: LiveGame) -> str:
    total, soft = hand_total(card.value for card in game.hand)
    cards = " ".join(map(str, game.hand))
    return f"{cards} ({'soft' if soft else 'hard'} {total}) against {game.up}"
