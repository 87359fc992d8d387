"""Random strategies, written in every shape that is read, come back as they were written."""

import contextlib
import csv
import io
import random

import pytest
from test_chart_reading import UPS, plays, read, rows, workbook

from agents.strategy.model import hand_text
from agents.strategy.notation import ROWS_BY_KIND
from bjenv.checks import InputError

TITLES = {
    "hard": ["Hard", "HARD TOTALS", "Hard hands (no pairs)"],
    "soft": ["Soft totals (H17)", "Table 2: soft hands", "Soft strategy, 6 decks"],
    "pair": ["Pairs", "Pair splitting (DAS)", "Splits - resplit aces"],
}
CODES = ("h", "s", "dh", "ds", "rh", "rs", "p", "rp")
SPELLINGS = (
    "H S Dh Ds Rh Rs P Rp",
    "Hit Stand D/H D/S Sr/H Sr/S Split Sr/P",
    "h st dbl/h ds H/R sur/s Y R/P",
    "H S D* Z Rh Rs P Rp",
)
KEYS = ["D* = double, otherwise hit", "Z: double if you may, or else stand"]
PROSE = ["", "No surrender", "My chart - resplit aces", "Dealer hits soft 17", "4-8 decks"]
PROSE += ["Double after split allowed", "Dealer's up card", "Soft hands cannot bust"]
PROSE += ["1. Never split fives, and keep 4,4 vs 5,6 in mind", "2. Double 11 against anything"]
WORDS = ("Ace", "Two", "Three", "Four", "Five", "Six", "Seven", "Eight", "Nine", "Ten")


class RandomWriter:
    """Writes a random strategy, and remembers which cell of the chart each move is for."""

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.form = rng.choice([",", ";", "\t", "|", " ", "workbook"])
        self.spelling = dict(zip(CODES, rng.choice(SPELLINGS).split(), strict=True))
        self.rows, self.plays, self.bets, self.lines = {}, set(), [], []
        self.owners = {}  # by line and column: the hand and the dealer's cards
        parts = [*ROWS_BY_KIND, "plays", "ramp"]
        for part in rng.sample(parts, len(parts)):
            self.lines += [[line] for line in rng.sample(PROSE, rng.randrange(3))]
            if part in ROWS_BY_KIND:
                self.add_section(part)
            else:
                getattr(self, f"add_{part}")()
        self.lines += [[key] for key in KEYS if self.spelling["ds"] == "Z"]

    def content(self):
        if self.form == "workbook":
            return workbook({"Sheet1": self.lines})
        if self.form == " ":
            return "\n".join("  ".join(map(str, line)) for line in self.lines)
        buffer = io.StringIO()
        csv.writer(buffer, delimiter=self.form).writerows(self.lines)
        return buffer.getvalue()

    def add_table(self, heading, table, has_any_order=False):
        """Add a table, whose rows may be numbered. A cell may come with its owner."""
        order = list(range(len(heading)))
        if has_any_order and self.form != " ":
            self.rng.shuffle(order)
        numbers = self.rng.choice([[], [], ["#"], ["No."], ["Rank"]])
        self.lines.append(numbers + [heading[i] for i in order])
        for number, row in enumerate(table, 1):
            line = [number] * len(numbers) + [row[i] for i in order]
            for column, cell in enumerate(line):
                if isinstance(cell, tuple):
                    line[column], self.owners[len(self.lines), column] = cell
            self.lines.append(line)

    def add_section(self, kind):
        rng = self.rng
        codes = [code for code in CODES if kind == "pair" or "p" not in code]
        hands = [row for row in ROWS_BY_KIND[kind] if hand_text(row) != "soft 12"]
        if kind != "pair":  # a pair that is left out would get its total's row
            hands = sorted(rng.sample(hands, rng.randint(2, 5)), reverse=rng.random() < 0.5)
        shape = rng.choice(["grid", "hands across", "list"])
        told_by = rng.choice(["title", "label", *["column"] * (shape != "hands across")])
        if shape == "hands across" and kind == "pair":  # both edges would have the same cards
            told_by = "label"
        if told_by == "title" or (told_by == "label" and kind == "hard"):
            self.lines.append([rng.choice(TITLES[kind])])
        labels = {hand: str(hand - {"hard": 0, "soft": 12, "pair": 33}[kind]) for hand in hands}
        if told_by == "label":
            sign = rng.choice([",", "-", ":"])
            labels = {hand: hand_text(hand).replace(",", sign) for hand in hands}
        names = rng.choice([WORDS, [*"A23456789T"], ["11", *map(str, range(2, 11))]])
        groups = {names[up - 1]: [up] for up in rng.choice([UPS, range(1, 11), UPS[::-1]])}
        if rng.random() < 0.3:
            groups = {"2-3": [2, 3], "4-6": [4, 5, 6], "7": [7], "8,9": [8, 9], "10-A": [10, 1]}
        cells = {}
        for hand in hands:
            row = {}
            for name, ups in groups.items():
                code = rng.choice(codes)
                text = self.spelling[code]
                if hand in (9, 13, 15) and rng.random() < 0.2:
                    code, text = ".", self.index_cell(hand, ups)
                row |= dict.fromkeys(ups, code)
                cells[hand, name] = (text, (hand_text(hand), ups))
            self.rows[hand_text(hand)] = " ".join(row[up] for up in UPS)

        kinds, kind_column = ([kind], ["Kind"]) if told_by == "column" else ([], [])
        if shape == "grid":
            table = [[*kinds, labels[h], *(cells[h, name] for name in groups)] for h in hands]
            self.add_table([*kind_column, "Hand", *groups], table)
        elif shape == "hands across":
            table = [[name, *(cells[hand, name] for hand in hands)] for name in groups]
            self.add_table(["Dealer", *labels.values()], table)
        else:
            table = [[*kinds, labels[hand], name, cell] for (hand, name), cell in cells.items()]
            self.add_table([*kind_column, "Hand", "Dealer", "Move"], table, has_any_order=True)

    def index_cell(self, total, ups):
        index, is_up = self.rng.randint(-4, 4), self.rng.random() < 0.5
        move = "double" if total == 9 else "stand"
        play = f"{move} from {index:+}" if is_up else f"hit below {index + 1:+}"
        self.plays |= {
            f"{total} v {'A' if up == 1 else up}: {play}".replace("+0", "0") for up in ups
        }
        return f"{index}{'+' if is_up else '-'}"

    def add_plays(self):
        rng = self.rng
        table = [["Insurance", "A", rng.randint(1, 5), "Take"]]
        self.plays.add(f"insure {table[0][2]}")
        for total in rng.sample([8, 10, 11, 12, 14, 16], rng.randrange(5)):
            up, index = rng.randint(2, 10), rng.randint(-5, 5)
            move = rng.choice(["stand", "double", "surrender"])
            self.plays.add(f"{total} v {up}: {move} from {index:+}".replace("+0", "0"))
            count = rng.choice([index, f"{index}+", f">={index}", f">{index - 1}"])
            table.append([total, up, count, move])
        self.lines.append(["Index plays: hard totals"])
        shape = rng.choice(["columns", "situations", "lines"])
        if shape == "columns":
            self.add_table(["Hand", "Dealer", "Index", "Move"], table, has_any_order=True)
        elif shape == "situations":
            table = [[f"{hand} vs {up}", *rest] for hand, up, *rest in table]
            self.add_table(["Situation", "TC", "Action"], table, has_any_order=True)
        else:
            self.lines += [
                [f"{h} v {up}: {move} {count} (a remark)"] for h, up, count, move in table
            ]

    def add_ramp(self):
        counts = sorted(self.rng.sample(range(-2, 8), 3))
        self.bets = [(count, self.rng.randint(1, 500), self.rng.randint(1, 3)) for count in counts]
        self.add_table(["Count", "Bet", "Spots"], self.bets, has_any_order=True)


def cells_of(file):
    """Return what a strategy says, by the hand and the dealer's card that it is about."""
    strategy = file.strategy
    return {
        *((hand_text(each.row), each.up, each) for each in (*strategy.chart, *strategy.deviations)),
        ("the rest", 0, (strategy.counting, strategy.insure, strategy.bets)),
    }


@pytest.mark.parametrize("first_seed", range(0, 200, 50))
def test_a_random_strategy_in_a_random_shape_reads_back_unchanged(first_seed):
    for seed in range(first_seed, first_seed + 50):
        written = RandomWriter(seed)
        file = read(written.content())
        bets = [(step.count, step.amount, step.spots) for step in file.strategy.bets]
        expected = {hand: row for hand, row in written.rows.items() if row.strip(". ")}
        assert (rows(file), set(plays(file)), bets) == (expected, written.plays, written.bets), seed


@pytest.mark.parametrize("first_seed", range(0, 80, 40))
def test_one_changed_character_is_refused_or_changes_its_cell_alone(first_seed):
    for seed in range(first_seed, first_seed + 40):
        written = RandomWriter(seed)
        rng, before = written.rng, cells_of(read(written.content()))
        for (line, column), (hand, ups) in rng.sample(sorted(written.owners.items()), 4):
            text = written.lines[line][column]
            place = rng.randrange(len(text) + 1)
            new = rng.choice(["", *"HSDPRNYxq014+-*/?.,;= "])
            written.lines[line][column] = text[:place] + new + text[place + rng.randrange(2) :]
            with contextlib.suppress(InputError):
                changed = {cell[:2] for cell in before ^ cells_of(read(written.content()))}
                assert changed <= {(hand, up) for up in ups}, (seed, written.lines[line])
            written.lines[line][column] = text
