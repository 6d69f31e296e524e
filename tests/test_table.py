import numpy as np
import pytest

from rdbounds.data.names import find_column
from rdbounds.data.table import read_table

CLEAN = (
    "size,sold,site,y\n"
    "1.5,true,North,3\n"
    "-2.25,false,South,4.5\n"
    "1234.5,true,North,\n"
    "4,false,North,7\n"
)


@pytest.fixture
def read(tmp_path):
    def reader(text, **options):
        (tmp_path / "t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_table(tmp_path / "t.csv", **options)

    return reader


@pytest.mark.parametrize(
    ("text", "note"),
    [
        (CLEAN, None),
        ("\ufeff" + CLEAN.replace("\n", "\r\n"), None),
        (CLEAN.replace(",", "\t"), None),
        (CLEAN.replace(",", " , "), None),
        (CLEAN.replace("\n", ",\n\n,,,,\n"), None),
        (CLEAN.replace("true", "TRUE").replace("false", "No"), None),
        (CLEAN.replace("North,\n", "North,n/a\n").replace("-", "−"), None),
        (CLEAN.replace(",", ";").replace(".", ","), "comma as the decimal"),
        (CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234"), "1.234,5 as 1234.5"),
        (CLEAN.replace("1234.5", '"1,234.50"'), "1,234.50 as 1234.5"),
        (CLEAN.replace(",3", ",$3").replace(",4.5", ",$4.5").replace(",7", ",$7"), "sign $"),
        (CLEAN.replace("-2.25", "(2.25)"), "(2.25) as -2.25"),
        (CLEAN.replace("North,7", "Ｎorth,7"), "as 'North'"),
        ("Sales, by site\n\n" + CLEAN, "Skipped row 1"),
        ("Sales,,,\n,,,\n" + CLEAN, "Skipped row 1"),
        (CLEAN + "Total,,,14.5\n\nSource: the shop\n", "Skipped row 6"),
        (CLEAN.replace("North,7", "north ,7"), "'north ' as 'North'"),
    ],
)
def test_files_as_people_save_them_give_the_same_table(read, text, note):
    table = read(text)
    frame = table.frame
    notes = [str(note) for note in table.notes]
    assert list(frame.columns) == ["size", "sold", "site", "y"]
    assert list(frame["site"]) == ["North", "South", "North", "North"]
    expected = [[1.5, 1, 3], [-2.25, 0, 4.5], [1234.5, 1, np.nan], [4, 0, 7]]
    np.testing.assert_array_equal(frame[["size", "sold", "y"]].to_numpy(), expected)
    assert note in " ".join(notes) if note else not notes


def test_rows_keep_their_numbers_in_the_file(read):
    assert list(read("Title\n\nx,y\n1,2\n\n3,4\n").frame.index) == [4, 6]


@pytest.mark.parametrize(
    ("text", "message", "options", "x"),
    [
        ("x;y\n1,234;2\n5,678;3\n", "--decimal", {"decimal": ","}, [1.234, 5.678]),
        ("x;y\n1.234;2\n5.678;3\n", "--decimal", {"decimal": ","}, [1234, 5678]),
        ("x,y\n1,2\n<5,3\n2,2\n", "'<5' in row 3.*--missing", {"missing": ["<5"]}, [1, np.nan, 2]),
        ("x,y\n01,2\n3+,3\n1,2\n", "--categorical", {"categorical": ["X"]}, ["01", "3+", "1"]),
        ("x,2020,2021\n1,2,3\n", "--header-row", {"header_row": 1}, [1]),
    ],
)
def test_a_doubt_names_the_option_that_settles_it(read, text, message, options, x):
    with pytest.raises(ValueError, match=message):
        read(text)
    np.testing.assert_array_equal(list(read(text, **options).frame["x"]), x)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("x,y\n", "no data"),
        ("x,x\n1,2\n", "2 columns named 'x'"),
        ("x,y\n1,2\n3,4\n5,6,7\n", "3 fields in row 4, not 2"),
        ("x,y\n5,6,7\n1,2\n3,4\n", "3 fields in row 2, not 2"),
        ('x,y\n1,2\n3,4\n5,"6\n', "not a table"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (
            ",".join(f"x{j}" for j in range(2001)) + "\n" + "1," * 2000 + "1\n",
            "at most 2,000 columns",
        ),
    ],
    ids=lambda value: str(value)[:20],
)
def test_broken_files_are_refused_by_cause(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_a_short_header_is_not_matched_to_the_wrong_columns(read):
    with pytest.raises(ValueError, match="3 columns but 2 names"):
        read("x,y\n0.5,1,2\n0.7,3,4\n", header_row=1)


def test_columns_are_found_in_any_letter_case_unless_that_is_ambiguous():
    assert find_column(["Price", "y"], " price", "target") == "Price"
    assert find_column(["Y", "y"], "y", "target") == "y"
    with pytest.raises(ValueError, match="target must name a column"):
        find_column(["Ab", "aB"], "ab", "target")
