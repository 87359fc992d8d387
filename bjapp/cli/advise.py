"""`bjenv advise`."""

import json
from argparse import Namespace

from rich.text import Text

import agents
from bjapp.cli import options
from bjapp.terminal import console
from bjenv import Rules, parse_cards, solver
from bjenv.game import rule_queries
from bjenv.game.cards import hand_total, parse_card
from bjenv.game.counting import HI_LO
from bjenv.game.rules import describe_rules
from bjenv.game.situation import checked_unseen


def run(arguments: Namespace) -> int:
    rules, count = options.given_rules(arguments), options.given_count(arguments) or HI_LO
    agent = arguments.agent and agents.load(arguments.agent, rules, seed=arguments.seed)
    rules = agent.rules if agent else rules or Rules()
    hand, seen = (parse_cards(" ".join(cards or [])) for cards in (arguments.hand, arguments.seen))
    up = parse_card(arguments.up)
    unseen = checked_unseen(rules, None, [card.value for card in (*hand, up, *seen)])
    values = solver.action_values(rules, hand, up, unseen, hands=arguments.hands)
    best = max(values, key=values.__getitem__)
    answer = {"action": best, "values": values, "true_count": count.true_count(unseen.tolist())}
    if agent:
        answer["agent_action"] = agent.advise(hand, up, unseen, hands=arguments.hands).action
    if rule_queries.offers_insurance(rules, up.value) and len(hand) == 2 and arguments.hands == 1:
        answer["insurance"] = solver.insurance_value(rules, unseen)
    if arguments.json:
        print(json.dumps(answer, indent=2))
        return 0
    screen, (total, soft) = console.new_console(), hand_total(card.value for card in hand)
    screen.print(
        f"{' '.join(map(str, hand))} ({'soft' if soft else 'hard'} {total}) against {up}, "
        f"true count {answer['true_count']:+.1f}:",
        Text(best, "bold green"),
    )
    for move, value in sorted(values.items(), key=lambda item: -item[1]):
        screen.print(f"  {move:10}{value:+.4f}", style="bold" if move == best else "")
    screen.print(
        f"Exact expected wins for each chip bet. Rules: {describe_rules(rules)}.", style="dim"
    )
    if isinstance(gain := answer.get("insurance"), float):
        screen.print(f"Insurance: {'take it' if gain > 0 else 'decline'} ({gain:+.4f}).")
    if agent:
        screen.print(f"{agent.name} would {answer['agent_action']}.")
    return 0
