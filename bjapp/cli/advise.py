"""`bjenv advise`: solve one decision exactly."""

import json
from argparse import Namespace
from typing import Any

from rich.text import Text

import agents
from agents.strategy.model import count_text
from bjapp.cli import options
from bjapp.terminal import console
from bjenv import Card, Rules, parse_cards, solver
from bjenv.checks import InputError
from bjenv.game import rule_queries
from bjenv.game.cards import hand_total, parse_card
from bjenv.game.counting import HI_LO
from bjenv.game.rules import describe_rules
from bjenv.game.situation import checked_unseen

_VERSUS = ("v", "v.", "vs", "vs.", "versus", "against")


def run(args: Namespace) -> int:
    hand, up = _read_cards(args)
    rules = options.given_rules(args, [args.agent])
    count = options.given_count(args) or HI_LO
    agent = agents.load(args.agent, rules, seed=args.seed) if args.agent else None
    rules = agent.rules if agent else rules or Rules()
    seen = parse_cards(" ".join(args.seen or []))
    unseen = checked_unseen(rules, None, [card.value for card in (*hand, up, *seen)])

    values = solver.action_values(rules, hand, up, unseen, hands=args.hands)
    advice = {
        "action": max(values, key=lambda move: values[move]),
        "values": values,
        "true_count": count.true_count(unseen.tolist()),
    }
    if agent:
        advice["agent_action"] = agent.advise(hand, up, unseen, hands=args.hands).action
    if rule_queries.offers_insurance(rules, up.value) and len(hand) == 2 and args.hands == 1:
        advice["insurance"] = solver.insurance_value(rules, unseen)

    if args.json:
        print(json.dumps(advice, indent=2))
    else:
        _print_advice(advice, rules, hand, up, agent)
    return 0


def _read_cards(args: Namespace) -> tuple[list[Card], Card]:
    """Return the hand and the up card, from their flags or from words such as `T,6 v T`."""
    words = [word for word in " ".join(args.cards).split() if word.lower() not in _VERSUS]
    cards = parse_cards(" ".join(words))
    up = parse_card(args.up) if args.up else cards.pop() if cards else None
    if args.hand and cards:
        raise InputError("give your cards with --hand or without a flag, and not both ways")
    hand = parse_cards(" ".join(args.hand)) if args.hand else cards
    if not up or not hand or (len(hand) < 2 and not args.hand):
        raise InputError("give your cards and then the dealer's up card, as in: advise T,6 T")
    return hand, up


def _print_advice(
    advice: dict[str, Any], rules: Rules, hand: list[Card], up: Card, agent: agents.Agent | None
) -> None:
    screen = console.new_console()
    total, soft = hand_total(card.value for card in hand)
    screen.print(
        f"{' '.join(map(str, hand))} ({'soft' if soft else 'hard'} {total}) against {up}, "
        f"true count {count_text(round(advice['true_count'], 1))}:",
        Text(advice["action"], "bold green"),
    )
    for move, value in sorted(advice["values"].items(), key=lambda item: -item[1]):
        screen.print(f"  {move:10}{value:+.4f}", style="bold" if move == advice["action"] else "")
    screen.print(
        f"Exact expected wins for each chip bet. Rules: {describe_rules(rules)}.", style="dim"
    )
    if "insurance" in advice:
        value = advice["insurance"]
        screen.print(f"Insurance: {'take it' if value > 0 else 'decline'} ({value:+.4f}).")
    if agent:
        screen.print(f"{agent.name} would {advice['agent_action']}.")
