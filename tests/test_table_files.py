"""Each kind of file gives the same table as a clean CSV file, or an error with the cause."""

import datetime
import gzip
import io
import json
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

import rdbounds as rd
from rdbounds.cli.main import cli
from rdbounds.data import csv_file, limits
from rdbounds.data.table import read_table
from rdbounds.distilling.columns import read_dataset

HEADER = ["size", "day", "town", "sold", "y"]
ROWS = [
    [1.234 + k, datetime.datetime(2024, 1, 1 + k % 28), ("Köln", "Nîmes")[k % 2], k % 3 == 0, y]
    for k, y in enumerate([0, 1] * 20 + [10, 11] * 20)
]
FRAME = pd.DataFrame(ROWS, columns=HEADER)
CSV = FRAME.to_csv(index=False, lineterminator="\n")
UNITS = ["kg", "yyyy-mm-dd", None, None, "EUR"]


def write_book(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def edit_sheet(path, old, new):
    """Replace some of the first sheet's XML, to get what openpyxl does not write."""
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    assert old in parts["xl/worksheets/sheet1.xml"]
    parts["xl/worksheets/sheet1.xml"] = parts["xl/worksheets/sheet1.xml"].replace(old, new)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in parts.items():
            archive.writestr(name, text)


def assert_is_the_table(table):
    frame = table.frame
    assert list(frame.columns) == HEADER
    assert frame["size"].tolist() == pytest.approx([1.234 + k for k in range(80)], rel=1e-14)
    assert frame["day"].tolist() == [19723 + k % 28 for k in range(80)]
    assert frame["town"].tolist() == ["Köln", "Nîmes"] * 40
    assert frame["sold"].tolist() == [k % 3 == 0 for k in range(80)]
    assert frame["y"].tolist() == [0, 1] * 20 + [10, 11] * 20


def notes(table):
    return " ".join(map(str, table.notes))


def run(*arguments, stdin=None):
    return CliRunner().invoke(cli, list(map(str, arguments)), input=stdin)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The table in each kind of file, and a tree that was fitted on it."""
    folder = tmp_path_factory.mktemp("kinds")
    (folder / "t.csv").write_bytes(CSV.encode())
    (folder / "t.CSV.GZ").write_bytes(gzip.compress(CSV.encode()))
    FRAME.to_parquet(folder / "t.parquet")
    write_book(folder / "t.xlsx", Data=[HEADER, *ROWS])
    model = rd.DistilledTreeRegressor(4).fit(FRAME.drop(columns="y"), FRAME["y"])
    model.tree_.save(folder / "tree.json")
    return folder


@pytest.mark.parametrize("name", ["t.CSV.GZ", "t.parquet", "t.xlsx", "-"])
def test_every_command_reads_every_kind(folder, name):
    data = name if name == "-" else folder / name
    tree = folder / "tree.json"
    predicted = run("predict", tree, data, stdin=CSV.encode()).stdout.split()[1:]
    assert list(map(float, predicted)) == rd.Tree.load(tree).predict(FRAME).tolist()
    scored = run("score", tree, data, "--target", "y", "--json", stdin=CSV.encode())
    rmse = np.sqrt(np.mean((np.array(predicted, dtype=float) - FRAME["y"]) ** 2))
    assert json.loads(scored.stdout)["rmse"] == pytest.approx(rmse)
    design = run("design", data, "--features", "size,y", stdin=CSV.encode())
    assert design.exit_code == 0
    assert design.stdout == run("design", folder / "t.csv", "--features", "size,y").stdout


@pytest.mark.parametrize("name", ["t.CSV.GZ", "t.parquet", "t.xlsx"])
def test_every_kind_gives_the_table(folder, name):
    table = read_table(folder / name)
    assert_is_the_table(table)
    assert not table.notes


def test_standard_input_is_read_once(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CSV.encode("cp1252"))))
    frame = read_dataset("-", "y", encoding="cp1252").frame()
    assert frame["town"].tolist() == ["Köln", "Nîmes"] * 40
    assert frame["size"].tolist() == FRAME["size"].tolist()


@pytest.mark.slow
def test_fit_reads_standard_input():
    options = ["--target", "y", "--leaves", "2", "--encoding", "utf-16", "--json"]
    result = run("fit", "-", *options, stdin=CSV.encode("utf-16"))
    assert json.loads(result.stdout)["rows"] == 80


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "mac_roman"])
@pytest.mark.parametrize(("name", "pack"), [("t.csv", bytes), ("t.csv.gz", gzip.compress)])
def test_an_encoding_must_be_named(tmp_path, encoding, name, pack):
    (tmp_path / name).write_bytes(pack(CSV.encode(encoding)))
    with pytest.raises(ValueError, match="is not UTF-8 text.*--encoding"):
        read_table(tmp_path / name)
    assert_is_the_table(read_table(tmp_path / name, encoding=encoding))


def test_a_byte_order_mark_is_no_part_of_a_name(tmp_path):
    (tmp_path / "t.csv").write_bytes(("\ufeff" + CSV).encode("utf-16-le"))
    assert_is_the_table(read_table(tmp_path / "t.csv", encoding="utf-16-le"))


@pytest.mark.parametrize(
    ("name", "option", "value", "message"),
    [
        ("t.csv", "--encoding", "klingon", "--encoding must name a text encoding"),
        ("t.csv", "--encoding", "hex", "--encoding must name a text encoding"),
        ("t.csv", "--encoding", "utf-16", "is not utf-16 text"),
        ("t.csv", "--sheet", "Data", "--sheet is not an option for a CSV file"),
        ("t.xlsx", "--sheet", "Date", "--sheet must be one of 'Data'"),
        ("t.xlsx", "--sep", ";", "--sep is not an option for an xlsx file"),
        ("t.xlsx", "--encoding", "cp1252", "--encoding is not an option for an xlsx file"),
        ("t.parquet", "--header-row", "2", "--header-row is not an option for a Parquet file"),
    ],
)
def test_options_that_do_not_fit_are_refused(folder, name, option, value, message):
    result = run("predict", folder / "tree.json", folder / name, option, value)
    assert result.exit_code == 2
    assert message in result.stderr


@pytest.mark.parametrize("name", ["t.CSV.GZ", "t.parquet", "t.xlsx"])
@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[: len(data) // 2],
        lambda data: data[:20] + bytes(len(data) // 2) + data[20 + len(data) // 2 :],
        lambda data: CSV.encode(),
    ],
)
def test_a_damaged_file_is_refused(folder, tmp_path, name, damage):
    (tmp_path / name).write_bytes(damage((folder / name).read_bytes()))
    with pytest.raises(ValueError, match="or is damaged"):
        read_table(tmp_path / name)


@pytest.mark.parametrize(("name", "library"), [("t.parquet", "pyarrow"), ("t.xlsx", "openpyxl")])
def test_a_missing_library_is_named_with_its_extra(folder, monkeypatch, name, library):
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(ImportError, match=f"{library}, from the 'files' extra"):
        read_table(folder / name)


def test_the_limit_holds_after_unpacking(tmp_path, monkeypatch):
    """Each file is far below a lowered limit, and its cells are far above it."""
    long_texts = ["a" * 1000] * 1000
    text = "x\n" + "\n".join(long_texts)
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(text.encode()))
    write_book(tmp_path / "t.xlsx", Data=[[cell] for cell in text.split()])
    pq.write_table(pa.table({"x": long_texts}), tmp_path / "texts.parquet")
    pq.write_table(pa.table({"x": [[cell] for cell in long_texts]}), tmp_path / "lists.parquet")
    pq.write_table(pa.table({"x": np.zeros(100_000)}), tmp_path / "zeros.parquet")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    monkeypatch.setattr(limits, "MAX_BYTES", 200_000)
    assert all(path.stat().st_size < 20_000 for path in tmp_path.iterdir())
    for data in ["-", *tmp_path.iterdir()]:
        with pytest.raises(ValueError, match="is too large"):
            read_table(data)


def test_a_file_that_expands_hugely_is_refused_before_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "ALWAYS_UNPACKED", 1000)
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(CSV.encode()))
    assert_is_the_table(read_table(tmp_path / "t.csv.gz"))
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(b"x\n" + b"1\n" * 100_000))
    with pytest.raises(ValueError, match="over 100 times its size"):
        read_table(tmp_path / "t.csv.gz")


def test_a_named_index_of_a_parquet_file_is_a_column(tmp_path):
    FRAME.set_index("size").to_parquet(tmp_path / "t.parquet")
    assert_is_the_table(read_table(tmp_path / "t.parquet"))
    FRAME.set_axis(np.arange(80) ** 2).to_parquet(tmp_path / "t.parquet")
    assert_is_the_table(read_table(tmp_path / "t.parquet"))


@pytest.mark.parametrize(
    ("rows", "note"),
    [
        ([["Sales, 2024"], [], HEADER, *ROWS[:5], [], *ROWS[5:]], "Skipped row 1"),
        ([HEADER, *ROWS, [], ["Total", None, None, None, "=SUM(E2:E81)"]], "Skipped row 83"),
        ([HEADER, UNITS, *ROWS], "Skipped row 2 under the header"),
        ([[None, None, *row] for row in [[], HEADER, *ROWS]], ""),
        ([HEADER, *([str(cell) for cell in row] for row in ROWS)], ""),
        ([HEADER, ROWS[0], ["2,234", *ROWS[1][1:]], *ROWS[2:]], "comma as the decimal"),
    ],
)
def test_sheets_as_people_save_them(folder, tmp_path, rows, note):
    path = write_book(tmp_path / "t.xlsx", Data=rows)
    options = {"decimal": ","} if "comma" in note else {}
    table = read_table(path, **options)
    assert_is_the_table(table)
    assert note in notes(table)
    tree = folder / "tree.json"
    predicted = run("predict", tree, path, *(f"--{key}={options[key]}" for key in options))
    assert predicted.stdout == run("predict", tree, folder / "t.csv").stdout


def test_a_totals_row_is_not_scored(folder, tmp_path):
    tree = folder / "tree.json"
    totals = [None, None, "Total", None, 440]
    path = write_book(tmp_path / "t.xlsx", Data=[HEADER, *ROWS, totals])
    assert rd.score(tree, path, target="y").rmse == rd.score(tree, FRAME, target="y").rmse


def test_only_a_number_that_is_stored_as_text_has_a_doubtful_mark(tmp_path):
    path = write_book(tmp_path / "t.xlsx", Data=[["x", "y"], [1.234, "2,5"], [5, 3]])
    assert read_table(path).frame.to_numpy().tolist() == [[1.234, 2.5], [5, 3]]
    write_book(path, Data=[["x", "y"], [1.5, "2,500"], [5, 3]])
    with pytest.raises(ValueError, match="2,500.*--decimal"):
        read_table(path)


def test_a_formula_gives_its_saved_value(tmp_path):
    path = write_book(tmp_path / "t.xlsx", Data=[["x", "y"], [1, 2], [3, "=2*A3"]])
    with pytest.raises(ValueError, match="formula with no saved value in cell B3"):
        read_table(path)
    edit_sheet(path, "<f>2*A3</f>", "<f>2*A3</f><v>6</v>")
    assert read_table(path).frame["y"].tolist() == [2, 6]


def test_a_sheets_stated_extent_is_not_trusted(tmp_path):
    path = write_book(tmp_path / "t.xlsx", Data=[HEADER, *ROWS])
    edit_sheet(path, '"A1:E81"', '"A1:B9"')
    assert_is_the_table(read_table(path))


def test_the_sheet_with_a_table_is_read(tmp_path):
    path = tmp_path / "t.xlsx"
    write_book(path, Notes=[["Sales"], ["By town"]], Data=[HEADER, *ROWS], Empty=[])
    assert_is_the_table(read_table(path))
    assert "Read the sheet 'Data'" in notes(read_table(path))
    write_book(path, Old=[HEADER, *ROWS[:9]], New=[HEADER, *ROWS])
    with pytest.raises(ValueError, match="sheets 'Old', 'New'; name one with --sheet"):
        read_table(path)
    assert_is_the_table(read_table(path, sheet="new"))


@pytest.mark.parametrize("spell", ["{}%".format, lambda rate: rate / 100])
def test_percentages_in_a_sheet_are_read_as_the_tree_was_fitted(tmp_path, spell):
    rates = pd.DataFrame({"rate": [spell(7), spell(57)] * 20})
    rd.DistilledTreeRegressor(2).fit(rates, [0, 10] * 20).tree_.save(tmp_path / "tree.json")
    path = write_book(tmp_path / "t.xlsx", Data=[["rate"], [0.07], [0.57]])
    book = openpyxl.load_workbook(path)
    for cell in book.active["A"]:
        cell.number_format = "0%"
    book.save(path)
    predicted = run("predict", tmp_path / "tree.json", path).stdout.split()[1:]
    assert list(map(float, predicted)) == pytest.approx([0, 10], abs=0.1)


def with_rows(tmp_path, extra, text=CSV):
    """A file with these lines under its header."""
    (tmp_path / "t.csv").write_bytes(text.replace("\n", f"\n{extra}\n", 1).encode())
    return tmp_path / "t.csv"


@pytest.mark.parametrize(
    "extra",
    [
        "kg,,,,EUR",
        "(kg),,,,",
        "m2,yyyy-mm-dd,-,-,1000 EUR",
        "How large?,When?,Where?,Was it sold?,Price\n" + ",".join(f"{{id:Q{j}}}" for j in range(5)),
        "\nfloat,date,text,bool,float\n,,,,\nkg,,,,$",
        ",".join(HEADER),
    ],
)
def test_units_and_descriptions_are_skipped(folder, tmp_path, extra):
    path = with_rows(tmp_path, extra)
    table = read_table(path)
    assert_is_the_table(table)
    assert table.frame.index[0] == 3 + extra.count("\n")
    assert "under the header" in notes(table)
    predicted = run("predict", folder / "tree.json", path)
    assert predicted.stdout == run("predict", folder / "tree.json", folder / "t.csv").stdout
    assert "under the header" in predicted.stderr


@pytest.mark.parametrize(
    "extra", ["kg,,,,", "mm,,,,mm", "kg,,,,1", "heavy,soon,Köln,,", "unknown,pending,,,"]
)
def test_a_row_that_may_be_data_is_never_skipped(folder, tmp_path, extra):
    path = with_rows(tmp_path, extra)
    with pytest.raises(ValueError, match="in row 2.*under the header"):
        read_table(path)
    assert "under the header" in run("predict", folder / "tree.json", path).stderr


@pytest.mark.parametrize("extra", ["?,?,Paris,,?", ",,,,", "NA,NA,NA,NA,NA"])
def test_a_first_row_of_gaps_gets_its_prediction(folder, tmp_path, extra):
    predicted = run("predict", folder / "tree.json", with_rows(tmp_path, extra))
    assert len(predicted.stdout.split()) == 1 + 81


def test_units_in_a_frame_are_named_as_the_cause(tmp_path):
    with pytest.raises(ValueError, match="'kg' in row 0.*under the header"):
        read_table(pd.read_csv(with_rows(tmp_path, "kg,,,,EUR")))


def test_descriptions_above_columns_of_levels_are_skipped_in_fitting(tmp_path):
    text = "q1,q2\n" + "agree,good\ndisagree,bad\n" * 20
    table = read_table(with_rows(tmp_path, "Do you agree?,How was it?", text))
    assert table.frame["q2"].tolist() == ["good", "bad"] * 20


def test_a_long_standard_input_is_read_from_its_temporary_file(monkeypatch):
    monkeypatch.setattr(csv_file, "_MOST_BYTES_HELD", 100)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CSV.encode())))
    assert_is_the_table(read_table("-"))


def test_text_that_parquet_stores_as_bytes_is_text(tmp_path):
    frame = FRAME.assign(town=FRAME["town"].str.encode("utf-8"), photo=b"\xff\xd8")
    frame.to_parquet(tmp_path / "t.parquet")
    assert_is_the_table(read_table(tmp_path / "t.parquet", drop=["photo"]))


@pytest.mark.parametrize("units", ["$,,,,-", "%,,,,", "€,,,,€"])
def test_a_lone_sign_under_the_header_is_a_unit(tmp_path, units):
    (tmp_path / "t.csv").write_text(CSV.replace("\n", f"\n{units}\n", 1), encoding="utf-8")
    table = read_table(tmp_path / "t.csv")
    assert_is_the_table(table)
    assert "Skipped row 2 under the header" in notes(table)
