"""The coach: who suggests, which strategy a player is held to, and why each move is right."""

import functools
from decimal import Decimal

import agents
from agents import Agent
from agents.catalog import agent_for
from agents.planning.plan import counters_strategy
from agents.strategies.agent import StrategyAgent
from agents.strategies.strategy import Counting
from bjapp.coach import reasons
from bjapp.coach.cases import HandCase, InsuranceCase, suggested_move
from bjapp.coach.marks import BetHint, Hint
from bjapp.coach.settings import Coaching
from bjenv import CountingSystem, Rules, TableView
from bjenv.game.counting import HI_LO
from bjenv.game.setup import always_fresh


class Coach:
    def __init__(self, rules: Rules, count: CountingSystem, agent: Agent | None = None) -> None:
        """Without an `agent`, the advisor advises."""
        self.rules, self.count, self.chosen = rules, count, agent
        self.exact, self.advisor = agents.load("exact", rules), agents.load("advisor", rules)
        self.basic = _strategy_agent("basic", rules)
        self._edge_judge = agents.load(self.advisor, bets=[1])  # one bet needs no ramp
        self.agent = agent or self.advisor
        self.counting_helps = not always_fresh(rules)

    @functools.cached_property
    def counter(self) -> StrategyAgent:
        """Hi-Lo has its published plays. Another count gets the best that the advisor finds."""
        if self.count == HI_LO:
            return _strategy_agent("hilo", self.rules)
        strategy = counters_strategy(self.rules, self.count)
        return StrategyAgent(self.count.name, self.rules, (1,), strategy)

    def teacher(self, coaching: Coaching) -> Agent:
        """Whose moves the marking, the chart and the drills follow."""
        if coaching.held_to:
            return _own_agent(coaching.held_to, self.rules)
        if coaching.level == "count":
            return self.counter
        return self.exact if coaching.level == "perfect" else self.basic

    def voice(self, coaching: Coaching) -> Agent:
        """Who suggests."""
        if coaching.beginner or (coaching.held_to and not self.chosen):
            return self.teacher(coaching)
        return self.agent

    def counting(self, coaching: Coaching) -> Counting:
        """How this player counts: as their own strategy does, if they have one."""
        voice = self.voice(coaching)
        if coaching.held_to:
            return coaching.held_to.strategy.counting
        if isinstance(voice, StrategyAgent) and voice.strategy.counting.system == self.count:
            return voice.strategy.counting
        return Counting.usual(self.count)

    def edge(self, view: TableView) -> float:
        """What the next round is worth to a perfect player, per unit bet: a quick estimate."""
        return self._edge_judge.advise_bet(view.shoe.unseen).edge or 0.0

    def bet_hint(
        self,
        agent: Agent,
        view: TableView,
        chips: Decimal,
        least: int,
        most: int,
        hidden: bool = False,
    ) -> BetHint:
        unseen = view.shoe.unseen
        advice = agent.advise_bet(unseen, chips, min_bet=least, max_bet=most)
        amount = advice.bet or 0
        if not (isinstance(agent, StrategyAgent) and agent.strategy.bets):
            return BetHint(agent.name, amount, reasons.about_the_edge(advice.edge, amount, least))
        counting = agent.strategy.counting
        bet = agent.strategy.bet_at(count := counting.of(self.rules.decks, unseen))
        where = "this count" if hidden else f"a {counting.name} of {reasons.shown(count)}"
        reason = f"the ramp says {bet} at {where}"
        if len(agent.strategy.bets) == 1:
            reason = f"the strategy always bets {bet}"
        if bet.spots > 1:
            reason += ", and this game has one spot"
        elif bet.amount != amount:
            reason += ", as far as limits and chips allow"
        return BetHint(agent.name, amount, reason)

    def hint(self, view: TableView, coaching: Coaching, voice: Agent | None = None) -> Hint:
        assert view.turn is not None
        assert view.hand is not None
        voice, teacher = voice or self.voice(coaching), self.teacher(coaching)
        kind = InsuranceCase if view.phase == "insurance" else HandCase
        case = kind(self.rules, view, coaching, self.basic)
        best = max(case.values, key=case.values.__getitem__)
        suggestion, right = (
            best if agent is self.exact else suggested_move(agent, view)
            for agent in (voice, teacher)
        )
        why = {right: case.reason(teacher, right)}
        if suggestion != right or isinstance(voice, StrategyAgent):
            why[suggestion] = case.reason(voice, suggestion)
        return Hint(
            coaching=coaching,
            cards=" ".join(map(str, view.hand.cards)),
            bet=view.players[view.turn].bet,
            true_count=view.shoe.true_count,
            voice=voice.name,
            suggestion=suggestion,
            right=right,
            reasons=why,
            values=case.values,
            **case.facts(),
        )


def _strategy_agent(name: str, rules: Rules) -> StrategyAgent:
    agent = agents.load(name, rules)
    assert isinstance(agent, StrategyAgent)
    return agent


_own_agent = functools.lru_cache(maxsize=64)(agent_for)
