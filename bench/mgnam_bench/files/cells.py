"""From the cells of one column to numbers or labels.

A column is trimmed text, or numbers if its file stores them so. Its index is the file's row number.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mgnam.errors import InputError, did_you_mean
from mgnam_bench.files.limits import MAX_VALUE
from mgnam_bench.study.spec import Cell, Mark

EITHER_MARK = r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}"  # 1.234 is about one, or over a thousand
# Only among numbers: as a label, "NA" may well be North America.
NOT_AVAILABLE = ("na", "n/a", "#n/a", "<na>", "nan", "null")
_DECISIVE_LEAD = 3  # columns
_CURRENCIES = "$€£¥₹"
_TRUTH = {"true": "1", "false": "0"}
_MARK_NAMES = {".": "point", ",": "comma"}


def tidy(text: str) -> str:
    """Text without the differences that nobody can see."""
    return " ".join(unicodedata.normalize("NFC", re.sub("[\0\ufeff\u200b]", "", text)).split())


def fold(text: str) -> str:
    """What names and labels are matched by."""
    return unicodedata.normalize("NFKC", tidy(text)).casefold()


def words(name: str) -> list[str]:
    """The words of a name such as customerID or late_90."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+", name)]


def is_number(text: str) -> bool:
    """A quick test of one cell, with either decimal mark."""
    return bool(re.fullmatch(r"[-+]?[.,]?[0-9][0-9.,]*(?:[eE][-+]?[0-9]+)?%?", text.strip()))


def label(value: Cell, decimal: Mark = ".") -> str:
    """A cell or a setting as a label. The number 1 is "1", however it was stored."""
    if isinstance(value, bool):
        return str(value).lower()
    text = tidy(str(value))
    if isinstance(value, str) and not re.fullmatch(rf"-?[0-9]+[{decimal}][0-9]+", text):
        return text
    return re.sub(r"\.0+$", "", text.replace(",", "."))


def quoted(values: Iterable[object], most: int = 8) -> str:
    """Values for a message, cut short where they are many or long."""
    listed = [str(value) for value in values]
    shown = ", ".join(
        repr(text if len(text) <= 60 else f"{text[:57]}...") for text in listed[:most]
    )
    return shown if len(listed) <= most else f"{shown} and {len(listed) - most:,} more"


def example(cells: pd.Series) -> str:
    """The first of these cells, and where to find it."""
    return f"{quoted(cells.iloc[:1])} in row {cells.index[0]}"


def is_text(column: pd.Series) -> bool:
    return column.dtype.kind not in "biuf"


def to_labels(
    column: pd.Series, decimal: Mark, missing: Sequence[Cell] = (), known: Sequence[str] = ()
) -> pd.Series:
    """Categories. Spellings that differ in case become the `known` one, or else the commonest."""
    codes, values = pd.factorize(column)
    spelled = [label(value, decimal) for value in values.tolist()]
    keys = [fold(text) for text in spelled]
    levels = {fold(text): text for text in known}
    keys = _with_lost_zeros(keys, levels.keys())
    counts = np.bincount(codes[codes >= 0], minlength=len(keys))
    for position in np.argsort(-counts, kind="stable"):
        levels.setdefault(keys[position], spelled[position])
    absent = {"", *(fold(label(code)) for code in missing)}
    order = [*map(fold, known), *sorted(levels.keys() - absent - set(map(fold, known)))]
    rank = {key: position for position, key in enumerate(order)}
    recoded = np.array([*(rank.get(key, -1) for key in keys), -1])[codes]
    categories = pd.Index([levels[key] for key in order], dtype="str")
    return pd.Series(
        pd.Categorical.from_codes(recoded, categories), index=column.index, name=column.name
    )


def _with_lost_zeros(keys: list[str], known: Collection[str]) -> list[str]:
    """A spreadsheet turns the code 007 into 7. Either stands for the other, if that is known."""
    spellings = defaultdict(list)
    for key in filter(str.isdecimal, known):
        spellings[key.lstrip("0") or "0"].append(key)

    def matched(key: str) -> str:
        bare = key.lstrip("0") or "0"
        found = spellings.get(bare, []) if key and key not in known else []
        return found[0] if len(found) == 1 and bare in (key, found[0]) else key

    return list(map(matched, keys)) if spellings else keys


def find_level(labels: pd.Series, wanted: Cell, subject: str) -> str:
    """The column's own spelling of a label that a setting names."""
    levels = {fold(level): level for level in labels.cat.categories}
    text = label(wanted)
    if (found := levels.get(fold(text))) is not None:
        return found
    hint = did_you_mean(text, levels.values()) or f" It holds {quoted(levels.values())}."
    raise InputError(f"{subject} {text!r} does not occur in column {labels.name!r}.{hint}")


def to_numbers(
    column: pd.Series, decimal: Mark, missing: Sequence[Cell] = (), special: Sequence[float] = ()
) -> pd.Series:
    """Float64, with NaN for what is missing. Any other word is an error."""
    numbers, words = parse_numbers(column, decimal, missing)
    if len(words) and special:  # A code has no unit, so it may stand bare among percentages.
        codes = parse_numbers(words, decimal)[0].where(lambda number: number.isin(special))
        numbers, words = numbers.fillna(codes), words[codes.isna()]
    if len(words):
        raise InputError(_stray_words(words, decimal))
    if (huge := numbers.abs() > MAX_VALUE).any():
        raise InputError(
            f"Column {column.name!r} has {example(column[huge])}, which is infinite or beyond "
            f"{MAX_VALUE:g}. Correct it, or list it in `missing_values`, in quotation marks."
        )
    return numbers


def unit(column: pd.Series) -> str:
    """The sign that a column of numbers is written with: "%", a currency's, or "" for none."""
    if not is_text(column):
        return ""
    signed = column[column.str.contains(f"[%\uff05{_CURRENCIES}]")].str.replace("\uff05", "%")
    if signed.empty:
        return ""
    first = {sign: signed[signed.str.contains(sign, regex=False)] for sign in f"%{_CURRENCIES}"}
    found = [sign for sign, cells in first.items() if len(cells)]
    if len(found) > 1:
        raise InputError(
            f"Column {column.name!r} mixes units: it has {example(first[found[0]])} and "
            f"{example(first[found[1]])}. Write all of the column in one."
        )
    return "".join(found)


def holds_numbers(column: pd.Series, decimal: Mark, missing: Sequence[Cell] = ()) -> bool:
    """Whether numbers make up half or more of the filled cells, or of the distinct values."""
    sample = column.dropna()
    sample = sample.iloc[:: len(sample) // 5_000 + 1]
    if not is_text(sample):
        return True
    numbers, words = parse_numbers(sample, decimal, missing)
    if words.empty:
        return True
    plain = _plain(words)
    words = words[~(_is_number(plain, ".") | _is_number(plain, ","))]
    numeric = sample[numbers.notna() | sample.index.isin(plain.index.difference(words.index))]
    return len(numeric) >= len(words) or numeric.nunique() > words.nunique()


def parse_numbers(
    column: pd.Series, decimal: Mark, missing: Sequence[Cell] = ()
) -> tuple[pd.Series, pd.Series]:
    """The column's numbers, and those of its cells that are neither numbers nor missing."""
    numbers, words = _parse(column, decimal)
    codes = [fold(label(code)) for code in missing]
    if len(words):
        absent = {*NOT_AVAILABLE, *codes}
        words = words[~words.isin([word for word in words.unique() if fold(word) in absent])]
    if codes:
        numeric = pd.to_numeric(pd.Series(codes), errors="coerce").dropna().astype(float)
        numbers = numbers.mask(numbers.isin(numeric))
    return numbers, words


def decimal_mark(cells: pd.DataFrame, *, point_is_usual: bool) -> Mark | None:
    """The mark that most columns show, or None if no number has one. A real doubt is an error."""
    votes: Counter[Mark] = Counter()
    doubtful = []
    for _, column in cells.items():
        if abs(votes["."] - votes[","]) >= _DECISIVE_LEAD:
            break
        if not is_text(column):
            continue
        marked = column[column.str.contains("[.,]")].head(1_000)
        if marked.empty:
            continue
        plain = _plain(marked)
        point, comma = _is_number(plain, "."), _is_number(plain, ",")
        if (point | comma).sum() * 2 <= len(marked):
            continue
        if point.sum() != comma.sum():
            votes["." if point.sum() > comma.sum() else ","] += 1
        elif len(unsure := marked[~plain.str.contains(".", regex=False) | (not point_is_usual)]):
            doubtful.append(unsure)
    if votes:
        return "," if votes[","] > votes["."] else "."
    if doubtful:
        raise InputError(
            f"Column {doubtful[0].name!r} has {example(doubtful[0])}, and nothing shows whether "
            'its mark sets off decimals or thousands. Set `decimal` to "." or ",".'
        )
    return None


def with_decimal_points(column: pd.Series) -> pd.Series:
    """A column of numbers such as 1.234,5, written as 1234.5. Any other is left as it is."""
    if not is_text(column):
        return column
    marked = column.str.contains("[.,]")
    if not _is_number(column[marked].str.lower(), ",").all():
        return column
    return column.mask(marked, column.str.replace("[ '.]", "", regex=True).str.replace(",", "."))


def _parse(column: pd.Series, decimal: Mark) -> tuple[pd.Series, pd.Series]:
    if not is_text(column):
        return column.astype("float64"), column.iloc[:0].astype("str")
    if decimal == ".":
        with suppress(pa.ArrowInvalid):  # Most columns are plain, and need none of what follows.
            return _cast(column, null=("NA", "N/A", "NULL")), column.iloc[:0]
    codes, values = pd.factorize(column)
    distinct = _parse_distinct(pd.Series(values, name=column.name), decimal)
    numbers = pd.Series(np.append(distinct, np.nan)[codes], index=column.index, name=column.name)
    return numbers, column[column.notna() & numbers.isna()]


def _parse_distinct(values: pd.Series, decimal: Mark) -> pd.Series:
    plain = _plain(values)
    digits = plain.where(_is_number(plain, decimal))
    digits = digits.str.replace("[ ',]" if decimal == "." else "[ '.]", "", regex=True)
    digits = digits.str.replace(",", ".")
    # An exponent keeps 12.3% the very same float as 0.123.
    percent = values.str.endswith("%")
    numbers = _cast(digits.mask(percent & ~plain.str.contains("[a-z]"), digits + "e-2"))
    if (percent & numbers.notna()).any():  # Beside 45%, a bare 45 could mean either.
        return numbers.where(percent | (numbers == 0))
    return numbers


def _plain(text: pd.Series) -> pd.Series:
    """Numbers without their dress: currency, percent, and the accountants' forms of minus."""
    if len(exotic := text[text.str.contains("[^ -~]")]):
        text = text.mask(text.index.isin(exotic.index), exotic.map(fold).astype("str"))
    text = text.str.lower()
    for pattern, replacement in (
        ("[\u2212\u2013]", "-"),
        ("\u2019", "'"),
        (f" ?[{_CURRENCIES}] ?| ?%$", ""),
        (r"^\((.+)\)$", r"-\1"),
        ("^(.+)-$", r"-\1"),
    ):
        text = text.str.replace(pattern, replacement, regex=True)
    return text.replace(_TRUTH)


def _is_number(plain: pd.Series, decimal: Mark) -> pd.Series:
    thousands = "[ ',]" if decimal == "." else "[ '.]"
    lakhs = "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if decimal == "." else ""
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{thousands}[0-9]{{3}})+{lakhs})"
    number = rf"(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:e[-+]?[0-9]+)?"
    return plain.str.fullmatch(rf"[-+]?(?:{number}|inf|infinity)")


def _cast(text: pd.Series, null: Sequence[str] = ()) -> pd.Series:
    array = pa.array(text)
    array = pc.if_else(pc.is_in(array, pa.array(null, array.type)), None, array)
    numbers = array.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return pd.Series(numbers, index=text.index, name=text.name)


def _stray_words(words: pd.Series, decimal: Mark) -> str:
    found = f"Column {words.name!r} should hold numbers, but has {example(words)}"
    if len(words) > 1:
        found += f" and {len(words) - 1:,} more such cells"
    first = _plain(words.iloc[:1])
    if _is_number(first, decimal).all():
        return f"{found}, beside percentages. Write all of the column one way."
    if _is_number(first, "," if decimal == "." else ".").all():
        return (
            f"{found}, while the table is read with a decimal {_MARK_NAMES[decimal]}. "
            "Use one mark throughout, or set `decimal`."
        )
    return (
        f"{found}. Correct it, or delete the row if it is not data; list it in `missing_values` "
        "if it means unknown; or list the column in `categorical` or `drop`."
    )
