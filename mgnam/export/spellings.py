"""The rules of `schema.levels`, in terms that an engine can follow: keys, and patterns."""

import re
import unicodedata
from collections import defaultdict
from decimal import Decimal

from mgnam.schema.levels import Levels
from mgnam.schema.text import TRUTH, fold, number_in

INVISIBLE = "\ufeff\u200b"
SPACES = "\t\n\r\xa0\u202f\u3000"
# What an engine replaces in a cell, before it collapses runs of spaces and lowers the letters.
REPLACEMENTS = dict.fromkeys(INVISIBLE, "") | dict.fromkeys(SPACES, " ") | {"ß": "ss"}
# Characters that `fold` turns into others, and no engine does: full-width letters, ligatures and
# rare spaces. A cell with one that matches no level is refused, as it may not be an unseen one.
EXOTIC = (
    "\xaa\xb2\xb3\xb9\xba\u017f\u2000-\u200a\u2070-\u209c\u2100-\u217f\u2460-\u24ea"
    "\ufb00-\ufb06\uff01-\uff9f\U0001d400-\U0001d7ff"
)
SPACE = rf"[\s\pZ{INVISIBLE}]"  # in the syntax of RE2


def key_of(text: str) -> str:
    """What every engine makes of a cell. Only some also lower the letters beyond ASCII."""
    replaced = re.sub(" +", " ", text.translate(str.maketrans(REPLACEMENTS))).strip(" ")
    return replaced.encode().lower().decode()


def level_keys(known: Levels) -> dict[str, int]:
    """Rule 2: each key that has a position. A number is left to `level_numbers`."""
    numbers, found = level_numbers(known), {}
    for text in (*known.names, *known.spellings, *known.folded):
        for form in ("NFC", "NFD"):
            key = key_of(unicodedata.normalize(form, text)).lower()
            is_number = key.isascii() and key not in TRUTH and number_in(key) in numbers
            position = known.folded.get(fold(key))
            if position is not None and not is_number and "\0" not in key:
                found[key] = position
    return found


def level_numbers(known: Levels) -> dict[Decimal, int]:
    """Rule 3, for the numbers that fit one level and that a float holds with every digit."""
    return {
        number: position
        for number, position in known.numbers.items()
        if position is not None and Decimal(repr(float(number))) == number
    }


def cased_names(known: Levels) -> dict[str, int]:
    """The levels that only letter case tells apart, as an earlier release could store them."""
    return {name: at for at, name in enumerate(known.names) if fold(name) not in known.folded}


def exact_texts(known: Levels) -> dict[str, int]:
    """Rule 1, for the spellings that neither a key nor a number is sure to find."""
    keys, numbers = level_keys(known), level_numbers(known)

    def is_found(text: str) -> bool:
        by_number = numbers.get(number_in(text))  # type: ignore[arg-type]
        return text.isascii() and keys.get(key_of(text), by_number) == known.position(text)

    texts = (text for text in (*known.names, *known.spellings) if "\0" not in text)
    return {text: known.position(text) for text in texts if not is_found(text)}


def cases_of(key: str) -> list[str]:
    """For each character of a key, the characters that an engine's key may have there."""
    found = []
    for char in key:
        has_capital = not char.isascii() and len(char.upper()) == 1
        found.append(char + char.upper() if has_capital and char != char.upper() else char)
    return found


def level_patterns(known: Levels) -> dict[int, list[str]]:
    """Rules 2 and 3 by position, as expressions of RE2 that disregard letter case."""
    patterns = defaultdict(list)
    keys = level_keys(known)
    for key, position in keys.items():
        words = (re.escape(word).replace("ss", "(?:ss|ß)") for word in key.split(" "))
        patterns[position].append(f"{SPACE}+".join(words))
    for name, position in cased_names(known).items():
        patterns[position].append(f"(?-i:{f'{SPACE}+'.join(map(re.escape, name.split()))})")
    for number, position in level_numbers(known).items():
        whole, _, decimals = format(abs(number), "f").partition(".")
        sign = "[-+]?" if not number else "-" if number < 0 else r"\+?"
        point = rf"\.{decimals.rstrip('0')}0*" if decimals.strip("0") else r"(?:\.0*)?"
        digits = whole.lstrip("0") or "0" * (not number)
        patterns[position].append(f"{sign}0*{digits}{point}")
        patterns[position] += [w for w, n in TRUTH.items() if n == number and w not in keys]
    return patterns
