import bz2
import csv
import gzip
import io
import lzma
import re
import uuid
import zipfile
from dataclasses import replace
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

from mgnam.csv_text import csv_text
from mgnam.errors import InputError
from mgnam_bench.files import grid, limits, opening
from mgnam_bench.files import text as text_files
from mgnam_bench.files.reading import read_chunks, read_table
from mgnam_bench.files.schema import TableSchema
from mgnam_bench.study.spec import FileFormat

HEADER, *ROWS = LINES = [
    "income,rate,region,y",
    "52000.5,0.31,North,0",
    "1250,-0.125,São Paulo,1",
    ",1.234,NA,0",
    "73000,2,North,1",
]
CLEAN = "\n".join(LINES) + "\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def assert_is_clean_table(dataset):
    assert [name.lower() for name in dataset.X] == ["income", "rate", "region"]
    income, rate, region = (column for _, column in dataset.X.items())
    np.testing.assert_array_equal(income, [52000.5, 1250, np.nan, 73000])
    assert rate.tolist() == [0.31, -0.125, 1.234, 2]
    assert region.tolist() == ["North", "São Paulo", "NA", "North"]
    assert dataset.y.tolist() == [0, 1, 0, 1]
    assert dataset.warnings == ()


def zipped(**members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return content.getvalue()


def workbook(*merged, **sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        for span in merged:
            sheet.merge_cells(span)
    book.save(content)
    return content.getvalue()


def with_stored_value(content, value):
    """The workbook, as a program that stores `value` for each formula would write it."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    stored = {n: re.sub("</f><v ?(/|></v)>", f"</f><v>{value}</v>", p) for n, p in parts.items()}
    assert stored != parts
    return zipped(**stored)


SHEET = [
    HEADER.split(","),
    [52000.5, 0.31, "North", 0],
    ["1250", -0.125, "São Paulo", 1],
    ["n/a", 1.234, "NA", 0],
    [73000, 2, "North ", 1.0],
]
FORMULAS = workbook(loans=[["x", "twice", "y"], [1, "=A2*2", 0], [2, "=A3*2", 1]])
SAVED_AS = {
    "clean": CLEAN,
    "byte order mark": "\ufeff" + CLEAN,
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r").rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("52000", "52.000").replace("1250", "1.250"),
    "thousands spaces": EUROPEAN.replace("52000", "52\xa0000"),
    "thousands commas": CLEAN.replace("52000.5", '"$52,000.50"').replace("1250", '"1,250"'),
    "blank rows": "\n".join(["", HEADER, ROWS[0], "", "  ", ",,,", *ROWS[1:], ",,,", ""]),
    "title": "Loans, by region\nExported,2024-01-31\n\n" + CLEAN,
    "padded title": "Loans;;;\n;;;\n" + EUROPEAN,
    "excel's separator line": "sep=;\n" + EUROPEAN,
    "empty trailing columns": CLEAN.replace("\n", ",,,\n"),
    "stray spaces": CLEAN.replace(",", " , ").replace("São Paulo", '"São  Paulo"'),
    "header in capitals": "\n".join([HEADER.upper(), *ROWS]),
    "label in another case": CLEAN.replace("North,1", "NORTH,1"),
    "separate accents": CLEAN.replace("ã", "a\u0303"),
    "accountant's minus": CLEAN.replace("-0.125", "(0.125)"),
    "typographic minus": CLEAN.replace("-0.125", "\u22120.125"),
    "percent": CLEAN.replace("0.31", "31%")
    .replace("-0.125", "-12.5%")
    .replace("1.234", "123.4 %")
    .replace(",2,", ",200%,"),
    "not available": CLEAN.replace("\n,1.234", "\nn/a,1.234"),
    "target with a point": CLEAN.replace("North,1", "North,1.0"),
}


@pytest.mark.slow
@pytest.mark.parametrize("content", SAVED_AS.values(), ids=SAVED_AS)
def test_a_file_as_people_save_it_reads_as_the_clean_one(load, content):
    assert_is_clean_table(load(content))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "content", "settings"),
    [
        ("t.csv.gz", gzip.compress(CLEAN.encode()), {}),
        ("t.TSV.BZ2", bz2.compress(CLEAN.replace(",", "\t").encode()), {}),
        ("t.csv.xz", lzma.compress(CLEAN.encode()), {}),
        ("t.zip", zipped(table=CLEAN), {}),
        ("t.csv", EUROPEAN.encode("cp1252"), {"encoding": "cp1252"}),
        ("t.txt", CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
        ("t.csv", CLEAN.replace(",", "^"), {"separator": "^"}),
        ("t.csv", "who,who,what,outcome\n" + CLEAN, {"header_row": 2}),
        ("t.xlsx", workbook(loans=[["Loans"], [], *SHEET]), {}),
        ("t.xlsx", workbook("A1:D1", loans=[["Loans"], ["=TODAY()"], *SHEET]), {}),
        ("t.xlsx", workbook(*(f"{c}1:{c}2" for c in "ABCD"), t=[SHEET[0], [], *SHEET[1:]]), {}),
        ("t.xlsx", workbook(loans=SHEET), {"decimal": ","}),
        ("t.xlsx", workbook(notes=[["Read me"], ["first"]], loans=SHEET), {}),
        ("t.xlsx", workbook(old=SHEET[:3], loans=SHEET), {"sheet": "Loans"}),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 12 else "",
)
def test_every_format_reads_as_the_clean_file(load, name, content, settings):
    assert_is_clean_table(load(content, name, **settings))


@pytest.mark.parametrize("narrow", ["float32", "float16"])
def test_narrow_parquet_floats_return_to_their_decimals(load, narrow):
    frame = pd.read_csv(io.StringIO(CLEAN), keep_default_na=False, na_values=[""])
    stored = frame.astype({"rate": narrow, "region": "category", "y": bool}).set_axis([9, 3, 5, 1])
    assert_is_clean_table(load(stored.to_parquet(), "t.parquet"))


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        (
            "t.csv",
            CLEAN.replace("1250", "see note"),
            ["'income'", "'see note' in row 3", "missing_v"],
        ),
        ("t.csv", CLEAN.replace("1250", "inf"), ["'income'", "infinite", "row 3"]),
        ("t.csv", CLEAN.replace("1250", "-1e308"), ["'-1e308' in row 3", "beyond 1e+38"]),
        ("t.csv", "x,y\n5%,0\ninf%,1\n", ["'inf%' in row 3"]),
        ("t.csv", CLEAN.replace("0.31", "31%"), ["'rate'", "percentages"]),
        ("t.csv", CLEAN.replace("0.31", '"0,31"'), ["'rate'", "'0,31' in row 2", "`decimal`"]),
        ("t.csv", "x;y\n1.234;0\n5;1\n", ["'x'", "'1.234' in row 2", "`decimal`"]),
        ("t.csv", 'x,y\n"1,234",0\n5,1\n', ["'x'", "'1,234' in row 2", "`decimal`"]),
        ("t.csv", CLEAN.encode("cp1252"), ["`encoding`"]),
        ("t.csv", CLEAN.replace("rate", "Income"), ["repeats a name", "'Income'"]),
        ("t.csv", CLEAN + "5,1\n", ["Row 6", "2 fields"]),
        ("t.csv", CLEAN + "5,1,a,b,0\n" + "\n".join(ROWS), ["Row 6", "5 fields"]),
        ("t.csv", 'y,x\n0,a\n1,"b\n0,c\n1,d\n', ["Row 3", "quotation mark"]),
        ("t.csv", CLEAN + "126250.5,3.419,Total,\n", ["row 6", "totals"]),
        ("t.csv", "a,,,y\n1,2,3,0\n4,5,6,1\n", ["Row 1", "`header_row`"]),
        ("t.csv", "", ["empty"]),
        ("t.csv", HEADER, ["no rows"]),
        ("t.csv", None, ["does not exist"]),
        ("t.csv.gz", gzip.compress(CLEAN.encode())[:-9], ["cut short"]),
        ("t.csv.bz2", CLEAN, ["not a .bz2 file"]),
        ("t.zip", zipped(a=CLEAN, b=CLEAN), ["2 files"]),
        ("t.xlsx", CLEAN, ["not an xlsx workbook"]),
        ("t.xlsx", workbook(old=SHEET, new=SHEET), ["'old', 'new'", "`sheet`"]),
        ("t.xls", CLEAN, ["as CSV, xlsx or Parquet"]),
        ("t.parquet", CLEAN, ["Parquet"]),
        ("t.dta", b"\x72\x02\xff", [".dta is a statistics package's format"]),
        ("t.JSON.gz", gzip.compress(b"[]"), [".json is a data format"]),
        ("t.csv", workbook(loans=SHEET), ["holds a workbook"]),
        ("t.csv", gzip.compress(CLEAN.encode()), ["holds compressed data"]),
        ("t.bin", np.arange(500).tobytes(), ["not a text file"]),
        ("t.csv", CLEAN.encode("utf-32"), ["`encoding`"]),
        ("t.csv", "3,0.5,y\n1,2.5,n\n2,1.5,y\n", ["no header", "`header_row` to 0"]),
        ("t.csv", "0,0.5,0\n1,2.5,1\n", ["no header"]),
        ("t.csv", "x,y\n52,5,0\n12,25,1\n7,5,0\n", ["Row 1", "fewer names"]),
        ("t.csv", "id,y\n1,5,0\n2,7,1\n", ["Row 1", "fewer names"]),
        ("t.csv", "x,y\n$5,0\n€7,1\n", ["mixes units", "'€7' in row 3"]),
        ("t.xlsx", workbook(t=[["x", "y"], [1, 5, 0], [2, 7, 1]]), ["fewer names"]),
        ("t.xlsx", FORMULAS, ["'twice'", "formula", "row 2", "spreadsheet program"]),
        ("t.xlsx", with_stored_value(FORMULAS, 0), ["'twice'", "formula"]),
        ("t.xlsx", workbook("A3:B3", loans=SHEET), ["'rate'", "merged", "row 3"]),
    ],
    ids=lambda value: value[-1] if isinstance(value, list) else "",
)
def test_a_doubtful_file_gets_a_message_that_names_the_cause(load, name, content, words):
    with pytest.raises(InputError) as error:
        load(content, name)
    assert all(word in str(error.value) for word in words), error.value


@pytest.mark.parametrize(("decimal", "value"), [(".", 1.234), (",", 1234)])
def test_the_decimal_setting_resolves_the_doubt(load, decimal, value):
    assert load("x;y\n1.234;0\n5;1\n", decimal=decimal).X["x"].tolist() == [value, 5]


def test_numbers_outnumbered_by_one_word_do_not_become_a_category(load):
    with pytest.raises(InputError, match="'unknown' in row 2"):
        load("x,y\n" + "unknown,0\n" * 20 + "1.5,1\n2.5,0\n7,1\n")


def test_a_line_break_inside_quotes_is_part_of_the_value(load):
    assert load('x,y\n"two\nlines",0\nb,1\n').X["x"].tolist() == ["two lines", "b"]


def test_too_many_rows_are_refused_before_they_are_parsed(load, monkeypatch):
    monkeypatch.setattr(grid, "data_chunks", lambda *_: pytest.fail("the rows were parsed"))
    with pytest.raises(InputError, match="more rows than the limit of 5,000,000"):
        load("x,y\n" + "1,0\n" * (limits.MAX_ROWS + 1))


def test_too_many_columns_are_refused(load):
    names = [f"x{i}" for i in range(limits.MAX_COLUMNS)]
    with pytest.raises(InputError, match="more columns than the limit of 2,100"):
        load(",".join([*names, "y"]) + "\n" + "1," * len(names) + "0\n")


def test_a_file_that_unpacks_past_the_limit_is_refused(load, monkeypatch):
    monkeypatch.setattr(opening, "MAX_BYTES", 1_000)
    with pytest.raises(InputError, match="more bytes"):
        load(gzip.compress(b"x,y\n" + b"1,0\n" * 1_000), "t.csv.gz")


def test_an_endless_line_is_refused(load):
    with pytest.raises(InputError, match="more characters"):
        load("x" * (limits.MAX_LINE + 1))


def test_new_rows_are_read_in_chunks_as_the_training_table_was(load, tmp_path, monkeypatch):
    trained = load(CLEAN, missing_values={"income": [-9, "none"]})
    schema = TableSchema.model_validate_json(trained.schema.model_dump_json())
    new = tmp_path / "new.csv"
    new.write_text("id;REGION;Rate;Income\n007;north;0,5;-9\n\n8;Mars;1,234;None\n9;na;1;2.000\n")
    monkeypatch.setattr(text_files, "BLOCK_CHARACTERS", 1)

    chunks = list(read_chunks(new, schema))

    X = pd.concat(chunk.X for chunk in chunks)
    assert len(chunks) == 3
    assert X.index.tolist() == [2, 4, 5]
    np.testing.assert_array_equal(X["income"], [np.nan, np.nan, 2000])
    assert X["rate"].tolist() == [0.5, 1.234, 1]
    assert X["region"].tolist() == ["North", "Mars", "NA"]
    assert list(chunks[1].X["region"].cat.categories) == ["NA", "North", "São Paulo", "Mars"]
    assert chunks[0].table.cells["id"].tolist() == ["007"]


def test_new_rows_that_lack_a_feature_are_refused(load, tmp_path):
    schema = load(CLEAN).schema
    (new := tmp_path / "new.csv").write_text("incomes,rate,region\n1,2,a\n")
    with pytest.raises(InputError, match=r"'income'.*Did you mean 'incomes'"):
        list(read_chunks(new, schema))


def test_formulas_matter_only_where_they_are_used_and_have_no_value(load, tmp_path):
    assert list(load(FORMULAS, "t.xlsx", drop=["twice"]).X) == ["x"]
    calculated = load(with_stored_value(FORMULAS, 4), "t.xlsx")
    assert calculated.X["twice"].tolist() == [4, 4]
    (new := tmp_path / "new.xlsx").write_bytes(FORMULAS)
    with pytest.raises(InputError, match="formula with no stored value"):
        list(read_chunks(new, calculated.schema))


def test_a_value_merged_downwards_holds_for_each_row(load):
    rows = [["y", "x", "region"], [0, 1, "north"], [1, 2], [0, 3], [1, 4], [0, 5, "south"], [1, 6]]
    regions = load(workbook("C2:C4", "C6:C7", loans=rows), "t.xlsx").X["region"]
    assert regions.astype("str").fillna("?").tolist() == [*["north"] * 3, "?", "south", "south"]


@pytest.mark.parametrize("row_names", [["9", "2", "7", "1"], ["Ann", "Bo", "Cy", "Di"]])
@pytest.mark.parametrize("settings", [{}, {"header_row": 1}])
def test_row_names_as_r_writes_them_are_left_out(load, row_names, settings):
    lines = [HEADER, *(f'"{name}",{row}' for name, row in zip(row_names, ROWS, strict=True))]
    dataset = load("\n".join(lines).replace(",", "\t"), **settings)
    assert "like a row number" in dataset.warnings[0]
    assert_is_clean_table(replace(dataset, warnings=dataset.warnings[1:]))


def test_rs_default_format_is_read(load):
    dataset = load('"x" "the place" "y"\n"1" 0.5 "a b" 0\n"2" NA "c" 1\n', "t.txt")
    assert dataset.X.fillna({"x": -1}).to_dict("list") == {
        "x": [0.5, -1],
        "the place": ["a b", "c"],
    }


def test_a_first_row_of_numbers_is_doubted_until_the_study_says_what_it_is(load):
    table = "2023,2024,0\n1,2,1\n3,4,0\n"
    assert "seems to have no header" in load(table, target="0").warnings[0]
    assert not load(table, target="0", header_row=1).warnings
    assert not load(table.replace(",0\n", ",y\n", 1)).warnings
    headless = load(table, target="column_3", header_row=0)
    assert headless.X["column_1"].tolist() == [2023, 1, 3]


@pytest.mark.parametrize(
    ("trained", "new", "read"),
    [
        (["007", "012"], ["7", "12.0", "07", "3"], ["007", "012", "007", "3"]),
        (["7", "12"], ["007"], ["7"]),
        (["007", "07"], ["7", "07"], ["7", "07"]),
    ],
)
def test_a_code_that_lost_its_zeros_is_recognized_if_unambiguous(load, trained, new, read):
    (branch,) = load("x,y\n{},0\n{},1\n".format(*trained), categorical=["x"]).schema.features
    assert branch.read(pd.Series(new), ".").tolist() == read


def test_codes_with_leading_zeros_do_not_become_amounts_in_silence(load):
    (warning,) = load("zip,x,y\n10001,0.5,0\n02139,0,1\n").warnings
    assert "'zip' has '02139' in row 3" in warning


def test_a_columns_unit_is_recorded(load):
    schema = load("a,b,c,d,y\n5%,$3,1,5% off,0\n0,($0),2,free,1\n").schema
    assert [column.unit for column in schema.features] == ["%", "$", "", None]


def test_parquet_cells_lose_no_digit(load, tmp_path):
    long, key = 2**53 + 1, uuid.UUID(int=2**127 + 255)
    stored = {
        "x": [Decimal("1.250"), Decimal("0.100")],
        "id": [long, None],
        "unsigned": pa.array([2**64 - 1, None], pa.uint64()),
        "amount": [Decimal("12345678901234567.89"), None],
        "key": pa.array([key.bytes, None], pa.uuid()),
        "raw": [b"\xff\x00", None],
    }
    pyarrow.parquet.write_table(pa.table(stored), new := tmp_path / "new.parquet")
    (chunk,) = read_chunks(new, load("x;y\n1,5;0\n2;1\n", decimal=",").schema)
    assert chunk.X["x"].tolist() == [1.25, 0.1]
    assert csv_text(chunk.table.cells, header=False).splitlines() == [
        f"1.250,{long},{2**64 - 1},12345678901234567.89,{key},ff00",
        "0.100,,,,,",
    ]


@pytest.mark.parametrize("kind", [pa.int64(), pa.decimal128(20)])
def test_long_ids_stay_apart_as_groups(load, tmp_path, kind):
    ids = pa.array([2**53, 2**53 + 1, None]).cast(kind)
    table = pa.table({"id": ids, "x": [1, None, 3], "y": [0, 1, None]})
    pyarrow.parquet.write_table(table, tmp_path / "t.parquet")
    dataset = load(None, "t.parquet", split_by_group="id")
    assert dataset.split_values.tolist() == [0, 1]
    np.testing.assert_array_equal(dataset.X["x"], [1, np.nan])


@pytest.mark.parametrize("block", [1, 17, 10_000])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_block_may_end_anywhere(tmp_path, monkeypatch, block, line_end):
    pieces = ["a", '5" pipe', '"b,c"', '"two\nlines"', '"say ""so"""', ' "d,e"', " f ", "", "é"]
    random = np.random.default_rng(0)
    lines = [",".join(random.choice(pieces, 3)) + random.choice(["", "", ",,"]) for _ in range(30)]
    content = line_end.join(["x,y,z", *lines[:9], "", *lines[9:]])
    (file := tmp_path / "t.csv").write_bytes(content.encode())
    monkeypatch.setattr(text_files, "BLOCK_CHARACTERS", block)

    cells = read_table(file, FileFormat(header_row=1, separator=",")).cells.fillna("")

    rows = enumerate(csv.reader(io.StringIO(content, newline=""), skipinitialspace=True), 1)
    expected = {at: [cell.strip() for cell in row[:3]] for at, row in rows if at > 1 and any(row)}
    assert dict(zip(cells.index, cells.to_numpy().tolist(), strict=True)) == expected


def test_a_model_remembers_how_the_training_file_spelled_its_levels(load):
    table = "x,y\nWest,0\nWest,1\n west\xa0,0\n'-,1\n3.00,0\n? ,1\n"
    (column,) = load(table, missing_values=["?"]).schema.features
    assert column.levels == ["-", "3", "West"]
    expected = {" west\xa0": "West", "west": "West", "'-": "-", "3.00": "3", "? ": None, "?": None}
    assert column.spellings == expected
