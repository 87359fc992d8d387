"""People's own charts, plays and ramps are read as they were meant, or the doubt is named."""

import csv
import io
import random
import warnings
from pathlib import Path

import pytest

import agents
from agents.strategy.files import parse_strategy
from agents.strategy.model import hand_text
from agents.strategy.notation import ROWS_BY_KIND, Section, hand_rows, section_named
from agents.strategy.notes import strategy_notes
from bjenv import COUNTING_SYSTEMS, CountingSystem, Rules
from bjenv.checks import InputError

INPUTS = Path(__file__).with_name("inputs")
UPS = [*range(2, 11), 1]
HEADING = "Hand,2,3,4,5,6,7,8,9,10,A\n"
TWELVE = "H,S,S,S,S,H,H,H,H,H"


def read(text, name="c.csv", **others):
    files = {name: text} | {f"{stem}.csv": content for stem, content in others.items()}
    return parse_strategy(name, lambda name: files[name].encode())


def rows(file):
    """Return a chart's rows as text, such as {"12": "h s s s s h h h h h"}. A gap is a dot."""
    codes = {
        (cell.row, cell.up): "".join("shdpr"[move] for move in cell.moves) or "-"
        for cell in file.strategy.chart
    }
    hands = sorted({row for row, _ in codes})
    return {hand_text(row): " ".join(codes.get((row, up), ".") for up in UPS) for row in hands}


def plays(file):
    insure = file.strategy.insure
    return [
        *map(str, file.strategy.deviations),
        *([] if insure is None else [f"insure {insure:g}"]),
    ]


def ramp(file, counts=range(-1, 6)):
    return [file.strategy.bet_at(count).amount for count in counts]


def as_saved(text, way, is_chart):
    """Return a file's bytes as one of the programs that people use would save it."""
    if is_chart and way.startswith("sheet"):
        table = list(csv.reader(text.splitlines()))
        width = max(map(len, table)) + 2
        buffer = io.StringIO()
        quoting = csv.QUOTE_ALL if way == "sheet, quoted" else csv.QUOTE_MINIMAL
        delimiter = {"sheet, semicolons": ";", "sheet, tabs": "\t"}.get(way, ",")
        writer = csv.writer(buffer, delimiter=delimiter, quoting=quoting)
        margin = [""] * (way == "sheet, margin")
        writer.writerows(margin + row + [""] * (width - len(row)) for row in [[], *table, []])
        text = buffer.getvalue()
    elif way != "unchanged":
        text = text.replace("\n", "\r" if way == "old Mac" else "\r\n")
    return text.encode({"Notepad": "utf-8-sig", "sheet, tabs": "utf-16"}.get(way, "utf-8"))


WAYS = ["unchanged", "Notepad", "old Mac", "sheet", "sheet, quoted", "sheet, semicolons"]
WAYS += ["sheet, tabs", "sheet, margin"]


@pytest.fixture(params=WAYS)
def load(request, tmp_path):
    """Return a function that loads one of the input files, and returns the agent and the notes."""

    def load_input(name, rules=None):
        text = (INPUTS / name).read_text("utf-8")
        (tmp_path / name).write_bytes(as_saved(text, request.param, name.endswith(".csv")))
        with warnings.catch_warnings(record=True, action="always") as caught:
            agent = agents.load(tmp_path / name, rules)
        notes = [str(each.message) for each in caught]
        return agent, [note for note in notes if "fills in" not in note]

    return load_input


@pytest.mark.parametrize(
    ("name", "rules", "moves"),
    [
        ("soft_totals.csv", None, {"10 6 v 6": "stand", "A 5 v 6": "double", "A 7 v 9": "hit"}),
        (
            "titles.csv",
            None,
            {"10 2 v 3": "stand", "6 5 v A": "double", "A 7 v 2": "double", "10 8 v 10": "stand"},
        ),
        ("no-fallback.csv", None, dict.fromkeys(["A 3 4 v 4", "A 3 5 v 6", "10 7 v A"], "stand")),
        ("no-fallback.csv", "LS", {"10 7 v A": "surrender", "A 7 v 2": "double"}),
        (
            "heading-in-words.csv",
            None,
            {f"10 2 v {up}": "stand" if 4 <= up <= 6 else "hit" for up in UPS},
        ),
        ("thirteen-columns.csv", None, {"10 2 v 3": "stand", "10 2 v K": "hit"}),
        ("trailing-column.csv", None, {"10 2 v 3": "stand"}),
        ("one-cell-a-line.csv", None, {"10 2 v 3": "stand", "A 7 v 9": "stand", "A 7 v T": "hit"}),
        (
            "spellings.csv",
            "LS",
            {"10 6 v 10": "surrender", "4 4 8 v 10": "hit", "A 7 v 3": "stand"},
        ),
    ],
)
def test_the_moves_of_each_input(load, name, rules, moves):
    agent, notes = load(name, rules)
    assert {key: agent.advise(*key.split(" v ")).action for key in moves} == moves
    assert notes == []


def test_the_inputs_that_get_a_note(load):
    agent, (note,) = load("impossible-rows.csv")
    assert agent.advise("10 2", 3).action == "stand"
    assert "is skipped, and 1 more like it" in note
    _, (note,) = load("unlabelled.csv")
    assert "loses about 12.6% of a bet" in note
    assert "costliest cells are 18 v 10: hit (1.61%); 17 v 10: hit" in note
    _, (note,) = load("tags-two-first.toml")
    assert "A: +1, 2: +1, 3: +1, 4: +1, 5: +1, 6: 0, 7: 0, 8: 0, 9: -1, 10: -1" in note
    assert "write them as -1, 1, 1, 1, 1, 1, 0, 0, 0, -1" in note


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("plays-in-a-chart.csv", ["12 v 3: stand from +2", "16 v 10: stand from 0", "insure 3"]),
        ("index-table.csv", ["12 v 3: stand from +2", "10 v 10: double from +4"]),
        (
            "play-phrases.toml",
            ["12 v 3: stand from +2", "13 v 2: hit below -1", "16 v 10: stand from +1", "insure 3"],
        ),
    ],
)
def test_the_plays_of_each_input(load, name, expected):
    agent, notes = load(name)
    assert (plays(agent), notes) == (expected, [])


def test_the_ramps_of_the_inputs(load):
    agent, notes = load("ramp-labels.toml")
    assert (ramp(agent), notes) == ([10, 10, 10, 30, 60, 60, 60], [])
    agent, notes = load("plain-toml.toml")
    assert (ramp(agent), agent.rules, notes) == ([10] * 3 + [40] * 4, Rules.of("2D H17"), [])


@pytest.mark.parametrize(
    ("kind", "titles"),
    [
        (
            "hard",
            "Hard|HARD TOTALS|Hard totals (no pairs)|Hands without an ace|Hard and soft hands",
        ),
        ("hard", "Hard totals, late surrender|No usable ace|Hard totals with surrender"),
        (
            "soft",
            "Soft totals (H17)|Table 2: soft hands|2. Soft|soft_totals|SoftTotals|With an ace",
        ),
        ("soft", "Soft totals, dealer hits soft 17|Soft strategy|Soft doubling|Soft (Ds = double)"),
        ("soft", "Soft 13-21|Aces|Soft hands - 6 decks, no surrender|What to do with soft hands"),
        ("pair", "Pairs|Pair splitting (DAS)|Splits, no DAS|When to split|Pairs (Y = split)"),
        ("pair", "Pairs (double after split allowed)|Pairs - resplit aces|Splitting pairs H17"),
        (
            "surrender",
            "Surrender|Late surrender (H17)|Surrender: hard totals|Fab 4",
        ),
        (None, "No surrender|My chart - resplit aces|Re-split aces|Dealer stands on soft 17"),
        (None, "Double after split|Late surrender allowed|Surrender: no|Split aces once|Microsoft"),
        (
            None,
            "6 decks, H17, DAS, late surrender|Split to 4 hands|P = split|SP - Split|R,Surrender",
        ),
        (
            None,
            "Hard Rock casino|Always split aces and eights|Soft 17: dealer hits|Repairs|Splits: 3",
        ),
        (
            None,
            "Pairs may be split once|No doubling on soft hands|Chart with surrender|Hit soft 17",
        ),
        (
            None,
            "N,Don't split the pair|Rh: surrender if allowed, otherwise hit|Double on hard 9-11",
        ),
    ],
)
def test_a_title_opens_a_section_only_if_it_names_one(kind, titles):
    expected = kind and (Section("hard", True) if kind == "surrender" else Section(kind))
    found = {title: section_named(title.lower()) for title in titles.split("|")}
    assert found == dict.fromkeys(found, expected)


@pytest.mark.parametrize(
    ("name", "hand"),
    [
        *((name, "A,7") for name in ["soft.csv", "BasicStrategySoft.csv", "6d-h17-soft-hands.tsv"]),
        *((name, "18") for name in ["microsoft.csv", "hit_soft_17.csv", "no_surrender.csv"]),
        ("hard_and_soft.csv", "18"),
    ],
)
def test_a_files_name_tells_its_section_unless_its_lines_do(name, hand):
    assert list(rows(read(f"18,{TWELVE}", name))) == [hand]
    assert list(rows(read(f"18,{TWELVE}\nPairs\n9,{TWELVE}", name))) == ["18", "9,9"]
    assert list(rows(read(f"18,{TWELVE}\nA6,{TWELVE}", name))) == ["18", "A,6"]


def test_a_chart_may_be_a_list_of_files():
    files = {"hard": f"12,{TWELVE}", "soft": f"18,{TWELVE}", "splits": "8" + ",Y" * 10}
    files["surrender"] = HEADING + "16,N,N,N,N,N,N,N,Y,Y,Y"
    files["indexes"] = "hand,up,index,action\n12,2,3,S"
    text = f"chart = {[f'{stem}.csv' for stem in files]}"
    file = read(text, "s.toml", **files)
    assert list(rows(file)) == ["12", "16", "A,7", "8,8"]
    assert (rows(file)["16"], plays(file)) == (
        ". . . . . . . r r r",
        ["12 v 2: stand from +3"],
    )
    with pytest.raises(InputError, match=r"s.toml: line 1: soft.csv: line 2: A,7 v 2 was given"):
        read(text, "s.toml", **files | {"soft": f"18,{TWELVE}\n18" + ",S" * 10})


@pytest.mark.parametrize(
    "text",
    [
        f"Player,Two,Three,Four,Five,Six,Seven,Eight,Nine,Ten,Ace\n12,{TWELVE}",
        f",ace,two,three,four,five,six,seven,eight,nine,ten,jack,queen,king\n12,H,{TWELVE},H,H",
        f"x,2,3,4,5,6,7,8,9,10/J/Q/K,A (11)\n12,{TWELVE}",
        f'total,1,2,3,4,5,6,7,8,9,"10,J,Q,K",11\n12,H,{TWELVE}',
        f"#,{','.join(f'dealer_{up}' for up in 'A23456789T')}\n12,H,{TWELVE[:-2]}",
        f"hand,{','.join(f'{up}.0' for up in range(2, 12))}\n12.0,{TWELVE}",
        f"Hand,2,3,4,5,6,7,8,9,10,A,Notes\n12,{TWELVE},never split tens",
        f"Soft\nTotal,2,3,4,5,6,7,8,9,10,A,Soft?\n12,{TWELVE},FALSE",
        f"Pairs\ntotal,soft,2,3,4,5,6,7,8,9,10,A\n12,0,{TWELVE}",
        f"Soft totals\n12,{TWELVE},hard",
        f"Soft\nHard totals,12,{TWELVE}",
        f"Soft\n12,hard,{TWELVE}",
        f"Soft\nH,12,{TWELVE}",
        f"0,{'H,' * 10}\n1,,,\n12,{TWELVE}\n21,{'-,' * 10}\n22,{'S,' * 10}\n23,{'B,' * 10}",
        f"12,{TWELVE}\nBJ,{'S,' * 10}\n22+,{'S,' * 10}\nsoft 2-11,{'H,' * 10}",
        "## Hard\n| **Hand** | 2 | 3 | 4 | 5 | 6 | 7 | 8 | 9 | T | A |\n|:--|--|\n|**12**|"
        + TWELVE.replace(",", "|"),
        "12: " + TWELVE,
        "12 " + TWELVE.replace(",", ""),
        f'"12,{TWELVE}";;;',
        f"H - Hit S - Stand D - Double P - Split R - Surrender\n12,{TWELVE}\nH,Hit,S,Stand",
        f"4-8 decks\n3:2\nBlackjack\nInsurance pays 2 to 1\nPlayer v Dealer\n12,{TWELVE}",
        f"Dealer{',Dealer' * 10}\nTrue count: +2\n12,{TWELVE}\n# 16 v 10: stand from 0",
        f"1, 2, 4, 6, 8 decks\nInsurance 2:1\nT = 10, J, Q, K\nCount: none\n12,{TWELVE}",
        f"Hand,{','.join(f'Dealer shows {up}' for up in 'A23456789T')}\n12,H,{TWELVE[:-2]}",
        f",{HEADING}0,12,{TWELVE} # as pandas writes it",
        f"Split: up to 4 hands\nDecks,6\nDAS,Yes\n12,{TWELVE}",
        f"Late surrender\n12,{TWELVE}",
    ],
)
def test_one_row_in_many_layouts(text):
    file = read(text)
    assert (rows(file), plays(file)) == ({"12": "h s s s s h h h h h"}, [])


@pytest.mark.parametrize(
    "text",
    [
        "Player Total,Dealer Upcard,Is Soft,Action\n12,3,no,Stand\n18,Ace,yes,Stand",
        "move;dealer_card;hand_type;player_sum;ev\nS;3;H;12;-0,25\nS;11;S;18;-0,1",
        "hand,dealer,action\n12,3,S\nA,7,A,S",
        "PlayerTotal,DealerCard,HandType,Action\n12,3,Hard,Stand\n18,A,Soft,Stand",
        "sum,dealer,UsableAce,action\n12,3,False,Action.STAND\n18,1,True,Action.STAND",
        "hard,12,3,S\nsoft,18,A,S",
        "12\t3\tstand\nA7\tA\tstand",
        "kind total dealer move\nhard 12 3 S\nsoft 18 A S",
        "Hard\nplayer,dealer,play\n12,3,S\nSoft\n18,1,S",
    ],
)
def test_one_cell_on_each_line(text):
    assert rows(read(text)) == {"12": ". s . . . . . . . .", "A,7": ". . . . . . . . . s"}


@pytest.mark.parametrize(
    ("code", "spellings"),
    [
        ("r", "Sr|SR|Su|SUR|Surr|U|surrender"),
        ("rh", "Rh|Sr/H|SrH|H/R|Sur/Hit|surrender or hit|SURRENDER_OR_HIT"),
        (
            "ds",
            "Ds|D/S|S/D|Dbl/Std|Double else stand|DoubleOrStand|Double if allowed, otherwise stand",
        ),
        ("d", "DD|Db|Dbl|Double down|double-down|D*"),
        ("p", "SP|Spl|Y|TRUE|Split"),
        ("rp", "Rp|P/R|Sur/Sp"),
    ],
)
def test_the_spellings_of_a_move(code, spellings):
    for spelling in spellings.split("|"):
        assert rows(read("8,8" + f";{spelling}" * 10)) == {"8,8": " ".join([code] * 10)}, spelling


@pytest.mark.parametrize(
    ("hands", "labels"),
    [
        ("A,7", "A:7|A_7|7-A|Ace Seven|ace and 7|(A, 7)|['A', '7']|1,7|11+7|18s|18 (soft)|Soft-18"),
        ("8,8", "8:8|88|eights|P8|pair of 8s|Pair 8|8/8/2026|2026-08-08|8-Aug|8 & 8"),
        ("A,A", "AA|1,1|11-11|aces|Ace-Ace"),
        ("16", "H16|hard_16|16h|16 hard"),
        ("4 5 6", "2-6|0 to 6|6 or less|< 7"),
        ("20 21", "20-22|20 through 30|20+"),
        ("A,8 A,9 A,10", "A,8-10|A8-A10|soft 19+"),
        ("A,A 8,8", "A,A 8,8|aces and eights"),
    ],
)
def test_the_spellings_of_a_hand(hands, labels):
    for label in labels.split("|"):
        assert " ".join(map(hand_text, hand_rows(label) or ())) == hands, label


@pytest.mark.parametrize(
    ("text", "hands", "note"),
    [
        (f"Soft\n2,{TWELVE}\n7,{TWELVE}", ["A,2", "A,7"], "line 2: .* card beside the ace"),
        (
            f"Pairs\n8{',N' * 10}\n16{',Y' * 10}\n22{',Y' * 10}",
            ["A,A", "4,4", "8,8"],
            "their totals",
        ),
        (f"Surrender\n{HEADING}16,,,,,,,,S,S,S", ["16"], "line 3: S is read as surrender"),
        ("17+,Stand\nAlways split aces", ["17", "18", "19", "20", "21"], "line 2: .*a title"),
        (f"12,{TWELVE},stand at +2", ["12"], "line 1: the cells to the right .* not used"),
        ("hand,up,decks,move\n12,3,6,S", ["12"], "line 1: the column 'decks' is not used"),
        (f"count,zen\n12,{TWELVE}\nCount: KO", ["12"], "line 3: count is set twice"),
        (f"insure,2\n12,{TWELVE}\nInsurance: +3", ["12"], "line 3: insurance is set twice"),
    ],
)
def test_what_was_assumed_gets_a_note(text, hands, note):
    file = read(text)
    assert list(rows(file)) == hands
    with pytest.warns(UserWarning, match=note):
        warnings.warn(*file.notes, stacklevel=1)


def test_the_last_of_a_charts_settings_holds():
    file = read(f"count,zen\ninsure,2\n12,{TWELVE}\nCounting system: KO\nInsurance at +3")
    assert (file.strategy.counting.system.name, plays(file)) == ("ko", ["insure 3"])


def test_blank_cells_of_surrenders_follow_the_headings_columns():
    file = read("Surrender,,2,3,4,5,6,7,8,9,10,A\n15,,,,,,,,,,SUR,")
    assert rows(file) == {"15": ". . . . . . . . r ."}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("13,1,1,1,1,1,0,0,0,0,0", "'1' for 13 v 2 is not H"),
        ("13,S,S,S,S,S,X,X,X,X,X", "'x' for 13 v 7"),
        (f"25,{TWELVE}", "'25' is not a hand"),
        (f"113,{TWELVE}", "'113' is not a hand"),
        (f"13,{TWELVE},H", "11 moves, for 10 cards"),
        (f"13,{TWELVE},,A2,{TWELVE}", "20 moves"),
        ("13 S S S", "3 moves"),
        ("8,8,P,P,P,P,P,P,P,P,P", "9 moves"),
        ("13: stand on 2-6, else hit", "2 moves"),
        ("Main,As,Deux,Trois,Quatre,Cinq,Six,Sept,Huit,Neuf,Dix", "a heading needs"),
        ("Dealer,13,14,15,16,17,18,19,20", "a heading needs"),
        (f"{HEADING[:-1]},,{HEADING}", "side by side"),
        ("16 v 10: stnd at 0", "did you mean 'stand'"),
        ("16 v 10", "needs a move"),
        ("12 v 2,3: stand", "one of the dealer's cards"),
        ("12 v 2-3: stand from 2", "one of the dealer's cards"),
        ("Surrender 16 v 9, 10, A", "one of the dealer's cards"),
        ("12 v 3: stand - 2", "may be a minus sign"),
        ("Split tens at +5", "not a row or a play"),
        ("16-10 stand 0+", "not a row or a play"),
        ("TC 2: bet $30", "not a row or a play"),
        ("Hand," + ",".join(f"bank {up}" for up in "A23456789T"), "a heading needs"),
        ("10,10 v 5: don't split below 5", "unknown move"),
        ("Insurance below 3", "insure from 3"),
        ("10,10,4,double", "has 2 moves|is not H"),
        ("2 = 60", "not a row or a play"),
        ("count,hilow", "did you mean 'hi-lo'"),
    ],
)
def test_a_line_of_data_never_passes_for_a_title(line, message):
    with pytest.raises(InputError, match=f"^c.csv: line 3: .*({message})"):
        read(f"{HEADING}12,{TWELVE}\n{line}")


def test_a_table_of_surrenders_needs_its_blank_cells_or_a_heading_of_its_own():
    assert rows(read("Surrender\nHand,9,10,A\n15,,R,")) == {"15": ". . . . . . . . r ."}
    assert plays(read("Surrender\n15 v 10: 0")) == ["15 v 10: surrender from 0"]
    for row in ("16 SUR SUR SUR", "15 SUR"):
        with pytest.raises(InputError, match="line 3: the row lacks its blank cells"):
            read(f"Surrender\n2 3 4 5 6 7 8 9 10 A\n{row}")


def test_tens_and_face_cards_must_agree():
    with pytest.raises(InputError, match="line 2: the columns for 12 v 10 have different moves"):
        read(f"Hand,2,3,4,5,6,7,8,9,10,J,Q,K,A\n12,{TWELVE},S,H,H")


@pytest.mark.parametrize(
    ("play", "spellings"),
    [
        (
            "12 v 3: stand from +2",
            "12 v 3: stand at +2|12 versus 3 stand 2|12v3: S >= 2|12 v 3 - stand @ 2",
        ),
        ("12 v 3: stand from +2", "Stand 12 against a 3 at TC 2 or greater|12 v 3: stand (TC > 1)"),
        (
            "12 v 3: stand from +2",
            "1. 12 vs dealer 3, at +2: stand|12 v 3: stand if TC>=2, else hit",
        ),
        ("12 v 3: stand from +2", "12 v 3: stand above 1|12 v 3: +2 stand|12 v 3: stand, TC +2"),
        ("13 v 2: hit below -1", "13 v 2: hit at -2 or lower|13 v 2: hit <= -2|13 v 2: hit at -2-"),
        (
            "13 v 2: hit below -1",
            "13 v 2: hit if the count is less than −1|13 v 2: hit from -2 and down",
        ),
        ("12 v 4: hit below 0", "12 v 4: hit if negative|12 v 4: hit at a negative count"),
        ("9 v 2: double from +1 below +4", "9 v 2: double from 1 to 3|9 v 2: dd if tc > 0 and < 4"),
        ("10,10 v 5: split from +5", "Split tens vs five at +5|T,T v 5: P 5+"),
        (
            "insure 3",
            "insurance at +3|Insurance: 3+|Take insurance if TC > 2|insurance v A: take at 3",
        ),
    ],
)
def test_the_spellings_of_a_play(play, spellings):
    for spelling in spellings.split("|"):
        for file in (read(spelling), read(f'plays = ["{spelling}"]', "s.toml")):
            assert (plays(file), file.notes) == ([play], ()), spelling


@pytest.mark.parametrize("value", ['"3+"', '">= 3"', '"at +3"', '"TC 3 or more"', "3.0", "3+"])
def test_the_spellings_of_insure(value):
    assert plays(read(f"insure = {value}", "s.toml")) == ["insure 3"]


@pytest.mark.parametrize(
    ("settings", "index"),
    [("", "+1"), ('true_count = "exact"', "+0.001"), ('count = "red-7"', "+0.5")],
)
def test_above_means_from_the_next_count_that_can_come_up(settings, index):
    file = read(f'{settings}\nplays = ["16 v 10: stand above 0"]', "s.toml")
    assert plays(file) == [f"16 v 10: stand from {index}"]


@pytest.mark.parametrize(
    ("text", "play", "note"),
    [
        ("13 v 2: hit at -2", "13 v 2: hit below -1", "is read as"),
        ("hand,dealer,index,move\n13,2,-1,hit", "13 v 2: hit below -1", "is read as"),
        ("Rank,Play,Index\n2,16 vs 10,0", "16 v 10: stand from 0", "is read as"),
        ("10,10 v 5: +5", "10,10 v 5: split from +5", "is read as"),
        ("16 v 10: stand if RC >= 0", "16 v 10: stand from 0", "names the running count"),
    ],
)
def test_a_play_that_is_in_doubt_gets_a_note(text, play, note):
    file = read(text)
    assert plays(file) == [play]
    assert note in file.notes[0]


@pytest.mark.parametrize(
    "text",
    [
        "Play,Index,Action\nInsurance,+3,Take\nA8 v 5,+1,Double",
        "#,Player hand,Dealer card,Basic strategy,True count,Deviation\n"
        "1,Insurance,A,No,3+,Yes\n2,A,8,5,Stand,1+,Double",
        "hand,dealer,min_tc,move\nAny,A,3,Insurance\nA8,5,1,D",
        "Soft totals\n19 v 5 - Double - 1\nINSURANCE OR EVEN MONEY: TAKE AT 3+",
        "TC +1: double A8 v 5\nAt +3 take insurance",
        "type;total;up;op;tc;play\n;insurance;;>;2;insure\nsoft;19;5;>=;1;Ds",
    ],
)
def test_tables_of_indexes(text):
    assert plays(read(text)) == ["A,8 v 5: double from +1", "insure 3"]


@pytest.mark.parametrize(
    ("first", "second", "is_noted"),
    [
        ("9 v 3: double from 0", "9 v 3: hit below 2", True),
        ("8,8 v 10: split from 0", "8,8 v 10: stand from 8", True),
        ("11 v A: double from 1", "11 v A: surrender from 1", True),
        ("9 v 3: double from 0", "9 v 3: hit below 0", False),
        ("15 v 10: surrender from 0", "15 v 10: stand from 4", False),
    ],
)
def test_plays_that_contradict_get_a_note(first, second, is_noted):
    notes = strategy_notes(read(f"{first}\n{second}"), Rules.of("LS"))
    assert any("contradict each other" in note for note in notes) == is_noted


@pytest.mark.parametrize(
    ("lines", "note"),
    [
        ('"< 2" = 10|"TC +2" = 30|">= 3" = 60', None),
        ("<= 1 = 10|tc2 = 30|> 2 = 60", None),
        ('"1 or less" = 10|"true count 2" = 30|"3 and up" = 60', None),
        ('"-5 to 1" = 10|"2-2" = 30|"3–4" = 60', None),
        ('"up to 1" = 10|"up to 2" = 30|"over 2" = 60', None),
        ("default = 10|3 = 60|2 = 30", None),
        ('"<= 0" = 10|2 = 30|3 = 60', "line 2: the bet for '<= 0' is made below +2"),
        ('0 = 10|"2-3" = 30|"3-4" = 60', "line 3: the bet for '2-3' is made below +3"),
    ],
)
def test_the_spellings_of_a_ramp(lines, note):
    file = read("[bets]\n" + lines.replace("|", "\n"), "s.toml")
    assert ramp(file) == [10, 10, 10, 30, 60, 60, 60]
    assert [each[: len(note or "")] for each in file.notes] == ([note] if note else [])


@pytest.mark.parametrize("text", ["bets = 1.000", "[bets]\n2 = 2.500", "bets = { 0 = 25.000 }"])
def test_a_bet_that_may_be_in_thousands_is_refused(text):
    with pytest.raises(InputError, match="is ambiguous: write thousands"):
        read(text, "s.toml")


def test_a_text_file_may_be_a_chart_a_strategy_or_weights(tmp_path):
    (tmp_path / "chart.txt").write_text(f"12,{TWELVE}")
    (tmp_path / "mine.toml.txt").write_text("insure = 3\n[bets]\n0 = 10")
    (tmp_path / "weights.txt").write_bytes(agents.load("ppo").path.read_bytes())
    (tmp_path / "chart.xlsx").write_bytes(b"PK\3\4" + bytes(99))
    with pytest.warns(UserWarning, match="fills in"):
        assert agents.load(tmp_path / "chart.txt").advise("10 2", 3).action == "stand"
    assert agents.load(tmp_path / "mine.toml.txt").bets == (10,)
    assert isinstance(agents.load(tmp_path / "weights.txt"), agents.TrainedAgent)
    with pytest.raises(InputError, match="save the sheet as CSV"):
        agents.load(tmp_path / "chart.xlsx")


def test_the_loss_in_the_note_is_what_the_chart_loses(tmp_path):
    """The note's figure is for an infinite deck, and is allowed 10% beyond four standard errors."""
    path = tmp_path / "never-split.csv"
    path.write_text("\n".join(f"{v},{v}" + ",N" * 10 for v in "A23456789T"))
    with pytest.warns(UserWarning, match="fills in|loses about") as caught:
        _, result = agents.evaluate(["basic", path], rounds=2_000_000, regret_shoes=0)
    (note,) = {str(each.message) for each in caught if "loses" in str(each.message)}
    noted = float(note.partition("about ")[2].partition("%")[0]) / 100
    difference = result.difference
    assert abs(noted + difference.flat_mean) < 4 * difference.flat_stderr + 0.1 * noted


def test_a_chart_for_another_usual_table_is_not_said_to_lose(bjenv, tmp_path):
    bjenv("chart", "basic", "--rules", "1D H17 NDAS", "--out", tmp_path / "c.csv")
    with warnings.catch_warnings(action="error"):
        assert agents.load(tmp_path / "c.csv", "8D LS").advise("A 7", 2).action == "stand"


@pytest.mark.parametrize(
    ("name", "published"),
    [
        ("hi-lo", (0.97, 0.76)),
        ("ko", (0.98, 0.78)),
        ("zen", (0.96, 0.85)),
        ("hi-opt-ii", (0.91, 0.91)),
    ],
)
def test_correlations_match_blackjack_apprenticeships_table(bjenv, tmp_path, name, published):
    (tmp_path / "s.toml").write_text(f'count = "{name}"\ninsure = 3')
    expected = "Betting correlation {:.2f}, insurance correlation {:.2f}.".format(*published)
    assert expected in bjenv("chart", tmp_path / "s.toml")
    assert expected in bjenv("chart", "--count", name)


@pytest.mark.parametrize("system", COUNTING_SYSTEMS.values(), ids=str)
def test_tags_from_two_to_ace_get_a_warning_and_tags_from_the_ace_do_not(system):
    with warnings.catch_warnings(action="error"):
        assert CountingSystem.of(system.tags).tags == system.tags
    with pytest.warns(UserWarning, match="read ace first"):
        CountingSystem.of([*system.tags[1:], system.tags[0]])


TITLES = {
    "hard": ["Hard", "HARD TOTALS", "Hard hands (no pairs)"],
    "soft": ["Soft totals (H17)", "Table 2: soft hands", "Soft strategy, 6 decks"],
    "pair": ["Pairs", "Pair splitting (DAS)", "Splits - resplit aces"],
}


class RandomWriter:
    """Writes a random chart with index plays, in a random one of the supported layouts."""

    SPELLINGS = (
        {"h": "H", "s": "S", "dh": "Dh", "ds": "Ds", "rh": "Rh", "rs": "Rs", "p": "P", "rp": "Rp"},
        {"h": "Hit", "s": "Stand", "dh": "D/H", "ds": "D/S", "rh": "Sr/H", "rs": "Sr/S"}
        | {"p": "Split", "rp": "Sr/P"},
        {"h": "h", "s": "st", "dh": "dbl/h", "ds": "ds", "rh": "H/R", "rs": "sur/s", "p": "Y"}
        | {"rp": "R/P"},
    )
    REMARKS = ("", "No surrender", "My chart - resplit aces", "Dealer hits soft 17", "4-8 decks")
    REMARKS += ("P = split, R = surrender", "Double after split allowed", "Dealer's up card")
    WORDS = ("Ace", "Two", "Three", "Four", "Five", "Six", "Seven", "Eight", "Nine", "Ten")

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.spelling = rng.choice(self.SPELLINGS)
        self.rows, self.plays, self.lines = {}, [], []
        parts = [*ROWS_BY_KIND, "plays"]
        for part in rng.sample(parts, len(parts)):
            self.add_remarks()
            if part == "plays":
                self.add_plays()
            else:
                self.add_section(part)

    def text(self):
        buffer = io.StringIO()
        csv.writer(buffer, delimiter=self.rng.choice(",;\t|")).writerows(self.lines)
        return buffer.getvalue()

    def add_remarks(self):
        self.lines += [[remark] for remark in self.rng.sample(self.REMARKS, self.rng.randrange(3))]

    def add_section(self, kind):
        rng = self.rng
        codes = [code for code in self.spelling if kind == "pair" or "p" not in code]
        hands = [row for row in ROWS_BY_KIND[kind] if hand_text(row) != "soft 12"]
        hands = sorted(rng.sample(hands, rng.randint(1, len(hands))), reverse=rng.random() < 0.5)
        chart = {hand: dict(zip(UPS, rng.choices(codes, k=10), strict=True)) for hand in hands}
        self.rows |= {hand_text(hand): " ".join(row.values()) for hand, row in chart.items()}

        told_by = rng.choice(["title", "first column", "last column", "label"])
        if told_by == "title" or (told_by == "label" and kind == "hard"):
            self.lines.append([rng.choice(TITLES[kind])])
        before, after = [kind] * (told_by == "first column"), [kind] * (told_by == "last column")
        number = {"hard": 0, "soft": 12, "pair": 33}[kind]
        labels = {hand: str(hand - number) for hand in hands}
        if told_by == "label":
            sign = rng.choice([",", "-", ":", ""])
            labels = {hand: hand_text(hand).replace(",", sign) for hand in hands}
        names = rng.choice([self.WORDS, [*"A23456789T"], ["11", *map(str, range(2, 11))]])
        columns = [(up, names[up - 1]) for up in rng.choice([UPS, range(1, 11), UPS[::-1]])]

        if rng.random() < 0.3:
            self.lines.append(
                ["Kind"] * len(before) + ["Hand", "Dealer", "Move"] + ["Kind"] * len(after)
            )
            for hand, row in chart.items():
                for up, name in columns:
                    self.lines.append([*before, labels[hand], name, self.spelling[row[up]], *after])
            return
        columns += [(10, face) for face in "JQK"] * (rng.random() < 0.3)
        heading = [""] * len(before) + ["Hand", *(name for _, name in columns)]
        self.lines.append(heading + ["Kind"] * len(after))
        for hand, row in chart.items():
            moves = [self.spelling[row[up]] for up, _ in columns]
            self.lines.append([*before, labels[hand], *moves, *after])
            if rng.random() < 0.1:
                self.add_remarks()

    def add_plays(self):
        rng = self.rng
        is_table = rng.random() < 0.4
        self.lines += [["Index plays"], ["hand", "dealer", "index", "move"] * is_table]
        for total in rng.sample(range(8, 18), rng.randrange(5)):
            up, index = rng.randint(2, 10), rng.randint(-5, 5)
            move = rng.choice(["stand", "double", "surrender"])
            self.plays.append(f"{total} v {up}: {move} from {index:+}".replace("+0", "0"))
            phrases = [f"from {index}", f"at {index:+}", f"if TC > {index - 1}", f"{index}+"]
            line = [f"{total} {rng.choice(['v', 'vs.'])} {up}: {move} {rng.choice(phrases)}"]
            self.lines.append([total, up, index, move] if is_table else line)


@pytest.mark.parametrize("first_seed", range(0, 200, 50))
def test_a_random_strategy_in_a_random_layout_reads_back_unchanged(first_seed):
    for seed in range(first_seed, first_seed + 50):
        written = RandomWriter(seed)
        file = read(written.text())
        assert (rows(file), plays(file), file.notes) == (written.rows, written.plays, ()), seed
