"""What kind of thing a column holds, and which columns of a table could be anything other than features."""

import re
from bisect import bisect
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from nmfcli.core.arrays import Array, is_sparse
from nmfcli.data.labels import as_strings
from nmfcli.reading import words
from nmfcli.reading.patterns import SAMPLED_ROWS, come_in_runs, is_counter, is_numbering, most, spread, whole
from nmfcli.reading.table import Table
from nmfcli.reading.words import NAMELESS, NO_NUMBER, divides, is_named, side_of

# Text such as 12 kg, $3 or <0.5 is a measurement that needs mending, and so is a spreadsheet's error.
AMOUNT = re.compile(
    r"[-+−<>≤≥~$€£¥(]*\s?\d[\d.,'\s]*(\W*|\s[^\W\d]{1,4}|[eE][-+]?\d+)|#(DIV/0!|VALUE!|REF!|NUM!|NAME\?)"
)
DATE = re.compile(
    r"(\d{4}[-/]\d\d?|\d{4}([-/.])\d\d?\2\d\d?"  # 2024-05, 2024-05-31
    r"|\d\d?([-/. ])(\d\d?|[A-Za-z]{3,9})\3\d\d(\d\d)?"  # 5/31/24, 31 May 2024
    r"|[A-Za-z]{3,9}\.? \d\d?,? \d{4}"  # May 31, 2024
    r"|\d\d?:\d\d:\d\d(\.\d+)?)"  # 23:59:00
    r"([ T]\d.*)?"
)
ROLE_HEADINGS = (
    *(words.LABEL, words.LIKELY_LABEL, words.POSSIBLE_LABEL, words.GROUP, words.SPLIT_FLAG),
    *(words.SEQUENCE, words.PART, words.STEP, words.ID, words.POSSIBLE_ID, NAMELESS),
)
_ANY_ROLE_HEADING = re.compile("|".join(f"(?:{rule.pattern})" for rule in ROLE_HEADINGS))


@dataclass(frozen=True, eq=False)
class Column:
    """A column that may be something other than a feature."""

    name: str  # "" if the table has no header
    reference: str  # what an option calls it
    values: Array  # numbers, or text
    place: int | None = None  # in the matrix, unless it lies beside it
    text: bool = False  # it holds words, and is no measurement
    literal: bool = False  # it comes from names, in which NA is a word like any other

    def is_named(self, *rules: re.Pattern[str]) -> bool:
        return is_named(self.name, *rules)

    @property
    def texts(self) -> list[str]:
        """Return every value as text."""
        if self.text and self.place is not None:
            return list(self.values.tolist())
        return as_strings(self.values)

    @cached_property
    def filled(self) -> Array:
        """Return the values that are not blank."""
        if self.values.dtype == object:
            return np.asarray(self.values[self.values.astype(bool)])
        return self.values[~np.isnan(self.values)]

    @cached_property
    def distinct(self) -> int:
        """Return the number of distinct values, blanks apart."""
        if self.values.dtype != object:
            return len(np.unique(self.filled))
        hashes = np.sort(np.fromiter(map(hash, self.filled), np.int64, len(self.filled)))  # quicker than a large set
        return len(hashes) - int(np.count_nonzero(hashes[1:] == hashes[:-1]))

    @cached_property
    def whole(self) -> bool:
        """Tell whether the column holds whole numbers only."""
        if self.values.dtype != object:
            return bool(whole(self.filled))
        return all(cell.lstrip("-").isdigit() or cell.lower() in NO_NUMBER for cell in self.filled[:SAMPLED_ROWS])

    @property
    def has_categories(self) -> bool:
        """Tell whether the column holds words or whole numbers that put several samples together, but not all."""
        return (self.text or self.whole) and 1 < self.distinct < len(self.filled)

    @property
    def seldom_repeats(self) -> bool:
        return self.distinct == len(self.values) or self.distinct > max(len(self.values) / 2, 2)

    @cached_property
    def numbers_the_rows(self) -> bool:
        return self.values.dtype != object and is_numbering(self.values)

    @property
    def holds_sides(self) -> bool:
        """Tell whether the values are the sides of a division, such as train and test."""
        if not self.text or not len(self.filled) or not side_of(self.filled[0])[0]:
            return False
        sides = {side_of(value)[0] for value in set(self.filled.tolist())}
        return divides(sides) and "" not in sides


def column_at(table: Table, place: int) -> Column:
    return Column(table.heading(place), table.reference(place), table.cells(place), place, holds_text(table, place))


def is_amount(cell: str) -> bool:
    return bool(AMOUNT.fullmatch(cell)) and not DATE.fullmatch(cell)


def has_digit(word: str) -> bool:
    return any(character.isdigit() for character in word)


def is_turned_header(table: Table, place: int | None) -> bool:
    """Tell whether this column is the file's header, in a table that has been turned."""
    return table.transposed and table.headed and place == 0


def words_and_numbers(table: Table, place: int) -> tuple[Array, int]:
    """Return the words in a sample of the column's cells, and how many of those cells are numbers."""
    rows = spread(len(table))
    numbers = np.count_nonzero(np.isfinite(table.numbers(place)[rows]))
    if place not in table.text:
        return np.zeros(0, object), int(numbers)
    return table.text[place][rows][table.words(place, rows)], int(numbers)


def holds_text(table: Table, place: int) -> bool:
    """Tell whether the column holds words, as opposed to measurements of which some are written as words."""
    if is_turned_header(table, place):
        return True
    if place not in table.text:
        return False
    cells, numbers = words_and_numbers(table, place)
    if not len(cells) or most([is_amount(cell) for cell in cells]):
        return False
    # A few numbers among distinct names are names too. Among repeated words, such as <LOD, they are measurements.
    return not numbers or 2 * numbers < len(set(cells))


def wordy_columns(table: Table) -> list[int]:
    """Return the columns that hold more words than numbers."""
    counts = {place: words_and_numbers(table, place) for place in sorted(table.text)}
    return [place for place, (cells, numbers) in counts.items() if len(cells) > numbers]


@dataclass(frozen=True)
class Candidates:
    """The columns of a table that could have a role."""

    places: list[int]
    namesakes: list[int]  # features that merely have the name of a role, as a count of the word "class" has


def candidates(table: Table, taken: Collection[int] = ()) -> Candidates:
    """Return the columns that have text, no heading, or the heading of a role, other than those already `taken`.

    A column of numbers amid its likes is a feature, whatever its name.
    """
    if table.only_features:
        return Candidates([], [])
    role_headed = set(_role_headed(table.names))
    nameless = {place for place in role_headed if is_named(table.names[place], NAMELESS)}
    wordy = set(wordy_columns(table))
    plain = sorted(set(range(table.width)) - role_headed - wordy - set(taken))
    if plain and is_counter(table.numbers(plain[0])):
        plain = plain[1:]
    numeric = sorted(role_headed - nameless - wordy) if plain else []
    amid_plain = [place for place in numeric if plain[0] < place < plain[-1]]
    namesakes = _like_the_rest(table, amid_plain, plain)
    headings = [table.heading(place) for place in sorted({*plain, *numeric})]
    if namesakes and headings == sorted(headings):  # a vocabulary, whose first and last words are words too
        namesakes = _like_the_rest(table, numeric, plain)
    places = {*table.text, *role_headed} - {*namesakes, *taken}
    return Candidates(sorted(places), namesakes)


@lru_cache(maxsize=1)  # the layout stage and the roles stage both ask
def _role_headed(names: tuple[str, ...]) -> list[int]:
    return [place for place, name in enumerate(names) if is_named(name, _ANY_ROLE_HEADING)]


def _like_the_rest(table: Table, places: list[int], plain: list[int]) -> list[int]:
    """Return the places whose numbers are of a kind with those of the plain columns around them.

    Whole numbers are so if the nearest plain columns are whole too, and most plain columns are whole and overlap with
    them; but not if they are sorted as classes are, or mostly larger than all the rest as ids are. A column that is
    constant or has fractions holds no classes and no ids, so it is a feature unless it is named as a step's time.
    """
    if not places or is_sparse(table.values):
        return places
    rows = table.values[spread(len(table))]
    low = np.fmin.reduce(rows)
    high = np.fmax.reduce(rows)
    is_whole = whole(rows)
    alike = []
    for place in places:
        if is_whole[place] and low[place] < high[place]:
            following = bisect(plain, place)
            neighbours = plain[max(following - 1, 0) : following + 1]
            is_peer = is_whole & (low <= high[place]) & (high >= low[place])
            stands_out = come_in_runs(rows[:, place]) or most(rows[:, place] > np.fmax.reduce(high[plain]))
            is_feature = is_whole[neighbours].all() and most(is_peer[plain]) and not stands_out
        else:
            is_feature = not is_named(table.heading(place), words.STEP)
        if is_feature:
            alike.append(place)
    return alike
