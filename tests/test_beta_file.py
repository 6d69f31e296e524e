import io

import pandas as pd
import pytest

from rdbounds.data.beta_file import read_beta

BETA = [-0.75, 1250.5, 2]


def read(text):
    return read_beta(io.BytesIO(text.encode())).tolist()


@pytest.mark.parametrize(
    "text",
    [
        "beta\n–0.75\n1250.5\n2\n",
        '"","age","dose","size"\n"1",-0.75,1250.5,2\n',
        '"(Intercept)" "x1" "x2"\n"1" -0.75 1250.5 2\n',
        '"","x"\n"1",-0.75\n"2",1250.5\n"3",2\n',
        "id,a,b,c\n7,-0.75,1250.5,2\n",
        "-0.75\t1,250.5\t2\n",
        '-0.75,"1,250.50",2\n',
        "-0.75\n1\u00a0250.5\n2\n",
        "-0.75;1'250.5;2",
        "(0.75)\n1250.5\n2\n",
        'Coefficients\n""\nbeta\n-0.75\n1250.5\n2\n',
        "Table 2\nFitted with version 1.2 of the model, in 2024\n\nb1\n-0.75\n1250.5\n2\n",
        ",a,b,c,\n,-0.75,1250.5,2,\n",
        "[\n -0.75,\n 1250.5,\n 2\n]",
        pd.Series(BETA, name="beta").to_csv(),
        pd.DataFrame([BETA], columns=["a", "b", "c"]).to_csv(),
    ],
)
def test_coefficients_as_people_save_them(text):
    assert read(text) == BETA


@pytest.mark.parametrize("header", ["", "beta\n"])
@pytest.mark.parametrize(
    "first",
    [
        "~0.75",
        "$5",
        "<0.001",
        "0.75*",
        "≈1",
        "O.75",
        "l2",
        "about 1",
        "b=2",
        "-",
        "?",
        "NA",
        "missing",
        '""',
        "½",
    ],
)
def test_a_damaged_first_value_is_not_taken_for_a_header(header, first):
    with pytest.raises(ValueError, match=f"line {1 + bool(header)}"):
        read(f"{header}{first}\n1.5\n2\n")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,250.5", "thousands"),
        ("1,250.5, -0.75", "thousands"),
        ("1,250.5 -0.75", "line 1"),
        ("1 250.5 -0.75", "thousands"),
        ("1,250,000", "thousands"),
        ("1,250\t3", "thousands"),
        ("1.250,5;3", "decimal comma"),
        ("age dose\n1 1.5 -0.25\n", "row's name"),
        ('"1",1.5,-0.25\n', "row's name"),
        ("age\tdose\n1\t1.5\t-0.25\n", "2 names"),
        ("a,b\n1.5,\n", "2 names"),
        (pd.Series(BETA).to_csv(index=False), "header that pandas writes"),
        (pd.DataFrame([BETA]).to_csv(index=False), "one row or one column"),
    ],
)
def test_what_reads_in_two_ways_is_refused(text, cause):
    with pytest.raises(ValueError, match=cause):
        read(text)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("a,b\n1,250", [1, 250]),
        ("1, 250.5", [1, 250.5]),
        ("1,250,3000", [1, 250, 3000]),
        ("0\n1\n2", [0, 1, 2]),
    ],
)
def test_a_header_or_the_other_values_settle_a_doubt(text, values):
    assert read(text) == values


@pytest.mark.parametrize(
    "text", [",1.5,0.25", "\t1.5\t0.25", "Slopes\n;1.5;0.25", "1.5,,0.25", "a,b,c\n,1.5,0.25"]
)
def test_an_empty_value_is_not_skipped(text):
    with pytest.raises(ValueError, match="an empty value"):
        read(text)


@pytest.mark.parametrize(
    "header", ["", "term,estimate\n", ",beta\n", "Fit of 2024\n\nVariable,Coefficient\n"]
)
def test_a_column_keeps_the_names_of_its_rows(header):
    beta = read_beta(io.BytesIO(f"{header}(age),1.5\nbody mass,-2\ntotal,4\n".encode()))
    assert (beta.tolist(), beta.index) == ([1.5, -2, 4], ["(age)", "body mass", "total"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("term,beta\nage,unknown\nbmi,2.5\ndose,4\n", "under the header 'age,unknown'"),
        ("term,beta\nage,1.5\nbmi,2.5\nTotal,4\n", "the sum of the values above"),
    ],
)
def test_a_named_column_neither_loses_nor_gains_a_value(text, cause):
    with pytest.raises(ValueError, match=cause):
        read(text)
