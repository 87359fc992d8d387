"""The rules that an environment's tables may have: one set, a list, or those that a reset names."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from bjenv import checks
from bjenv.checks import InputError
from bjenv.engine.jit import Array
from bjenv.engine.luck import GUESSES
from bjenv.envs.episode import VARIANT
from bjenv.envs.layout import shown_rules
from bjenv.game.guesses import expected_guesses
from bjenv.game.rules import Rules, RulesLike, compiled_rules
from bjenv.game.setup import cut_card

MOST_LISTED = 10_000


class Variants:
    """Each set of rules has a place in `records` and, if luck is taken out, in `guesses`.

    The `listed` ones come first.
    """

    def __init__(self, rules: RulesLike | Sequence[RulesLike], luck_free: bool) -> None:
        given: list[Any] = [rules]
        if isinstance(rules, Iterable) and not isinstance(rules, str | Mapping):
            given = checks.first_few(rules, MOST_LISTED)
        if not 1 <= len(given) <= MOST_LISTED:
            raise InputError(f"a list of rules must hold 1 to {MOST_LISTED:,} tables")
        self.listed = tuple(map(Rules.of, given))
        self.rules = list(self.listed)
        self.records = np.zeros(len(given), VARIANT)
        self.guesses = np.zeros(len(given), GUESSES) if luck_free else None
        for place in range(len(given)):
            self._compile(place)

    def place_of(self, rules: Rules, in_use: Array) -> int:
        """New rules take a place that no table uses, so that memory stays bounded."""
        if rules in self.rules:
            return self.rules.index(rules)
        place = int(np.setdiff1d(np.arange(len(self.listed), len(self.rules) + 1), in_use)[0])
        if place == len(self.rules):
            self.rules.append(rules)
            self.records = _longer(self.records)
            self.guesses = None if self.guesses is None else _longer(self.guesses)
        self.rules[place] = rules
        self._compile(place)
        return place

    def _compile(self, place: int) -> None:
        rules, variant = self.rules[place], self.records[place]
        variant["rules"], variant["shown"] = compiled_rules(rules), shown_rules(rules)
        variant["size"], variant["cut"] = 52 * rules.decks, cut_card(rules)
        if self.guesses is not None:
            self.guesses[place] = expected_guesses(rules).view(GUESSES)[0]

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Numba recognises the original dtypes at a glance, but compares copies field by field.
        vars(self).update(state, records=state["records"].view(VARIANT))
        if self.guesses is not None:
            self.guesses = self.guesses.view(GUESSES)


def _longer(records: Array) -> Array:
    longer = np.zeros(len(records) + 1, records.dtype)
    longer[:-1] = records
    return longer
