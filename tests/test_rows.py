"""Each data row of a file gets one prediction, and each cell the value that it spells."""

import random
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import rdbounds as rd
from rdbounds.data.table import read_table
from rdbounds.trees import predict_file


@pytest.fixture
def write(tmp_path):
    def writer(text):
        (tmp_path / "t.csv").write_bytes(text.encode())
        return tmp_path / "t.csv"

    return writer


@pytest.fixture
def predict(tmp_path, write):
    """A stump on `cost` that predicts 0 up to 1,000 and 1 above, and 0 for a gap."""

    def predictor(text, fitted="cost,y\n4849.83,1\n12.5,0\n", **options):
        reading = replace(read_table(write(fitted)).readings["cost"], fill=0.0)
        stump = ([0], [1000], [-1], [-1])
        rd.Tree(*stump, n_features=1, names={0: "cost"}, readings={0: reading}, values=[0, 1]).save(
            tmp_path / "t.json"
        )
        return predict_file(tmp_path / "t.json", write(text), **options)[0].tolist()

    return predictor


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('name,cost\nAlder,"3,500"\n', [1]),
        ("name,area,cost\nAlder,150,3500\nTotal,50,900\n", [1, 0]),
        ("name,area,cost\nAlder,150,3500\nMean,150,3500\n", [1, 1]),
        ("name,area,cost\nAlder,150,3500\nThe old mill: east wing,,\n", [1, 0]),
        ("name,cost,note\nAlder,3500,a\nElm,900,b\nUnit: B,2000\n", [1, 0, 1]),
        ("name,cost\nAlder\0,3500\0\nBirch,900\n", [1, 0]),
        (
            "name,site,cost\nAlder,North,3500\nBirch,South,900\nTotal,,4400\nMean,,2200\n",
            [1, 0, 1, 1],
        ),
        ("name,site,cost\nAlder,North,3500\nBirch,South,900\nTotal,,2000\n", [1, 0, 1]),
        ("area cost\n150 3500 \n 50  900\n70 2000\n", [1, 0, 1]),
        ("area,cost\n150,3500\n50,900\nTotal,4400\n", [1, 0]),
        (
            "name,site,cost\nAlder,North,3500\nBirch,South,900\nTotal,,4400\nSource: the town\n",
            [1, 0, 1],
        ),
        ('"the\nname",cost\nAlder,3500\nBirch,900\n', [1, 0]),
        ('cost,note\n3500, "two\nlines"\n\n900,x\n,\n2000, "a\n\nb"\n', [1, 0, 0, 1]),
        ('cost,note\n3500,12" pipe\n900,5" pipe\n', [1, 0]),
        ("cost,note\r3500,a\r900,b\u2028c\x0cd\r", [1, 0]),
        ("name,cost,note\nAlder,3500\nBirch,900\n", [1, 0]),
        ("name,cost\nAlder,3500\n \n\t\nBirch,900\n", [1, 0]),
        ("cost\n3500\n\n2000\n\n", [1, 0, 1]),
        ("note,cost\n" + "x" * 200_000 + ",3500\ny,900\n", [1, 0]),
    ],
    ids=lambda value: repr(value)[:60],
)
def test_each_data_row_gets_one_prediction(predict, text, expected):
    assert predict(text) == expected


@pytest.mark.parametrize(
    ("tail", "count"),
    [
        ("Total,all,4,7", 2),
        ("Total,,4,7\nMean,all,2,4", 2),
        ("Total,North,5,2", 3),
        ("Total,North,2,3.5", 3),
    ],
)
def test_a_table_to_fit_loses_its_totals_but_no_row_of_that_name(write, tail, count):
    assert (
        len(read_table(write(f"name,site,a,b\nAlder,North,1,2\nBirch,South,3,5\n{tail}\n")).frame)
        == count
    )


def test_the_fitted_table_settles_a_doubtful_mark(predict):
    commas = "cost;y\n4849,83;1\n12,5;0\n"
    assert [predict(f"a\tcost\nb\t3{mark}500\n") for mark in ",."] == [[1], [0]]
    assert [predict(f"a\tcost\nb\t3{mark}500\n", commas) for mark in ",."] == [[0], [1]]
    with pytest.raises(ValueError, match="--decimal"):
        predict("a\tcost\nb\t3,500\n", "cost,y\n4849,1\n12,0\n")


@pytest.mark.parametrize("seed", range(30))
def test_whatever_pandas_writes_keeps_its_rows(predict, seed):
    rng = random.Random(seed)

    def words():
        return "w" + "".join(
            rng.choices(['"', ",", ";", "\t", "\n", "\r\n", " ", "a", "|", "'"], k=rng.randrange(5))
        )

    cost = [rng.choice([900.5, 3500.5, np.nan]) for _ in range(rng.randrange(3, 12))]
    frame = pd.DataFrame(
        {
            words() + "1": [words() for _ in cost],
            "cost": cost,
            words() + "2": [words() for _ in cost],
        }
    )
    text = frame.to_csv(
        sep=rng.choice(",;\t"), index=rng.random() < 0.5, quoting=rng.choice([0, 1, 2])
    )
    assert predict(text) == [value > 1000 for value in cost]


@pytest.mark.parametrize("row", [2, 501, 8193, 8194])
def test_a_surplus_field_is_refused_wherever_it_is(write, row):
    lines = [",".join(f"c{j}" for j in range(64)), *["1," * 63 + "1"] * 8200]
    lines[row - 1] += ",1"
    with pytest.raises(ValueError, match=f"65 fields in row {row},"):
        read_table(write("\n".join(lines)))


@pytest.mark.parametrize("tail", ["", '3,"c"\n'])
def test_a_stray_quote_does_not_swallow_rows(predict, tail):
    with pytest.raises(ValueError, match="row 2 has a quote that is never closed"):
        predict('cost,note\n1,"a\n2,b\n' + tail)


def test_numbers_are_read_to_the_last_digit(write):
    texts = [
        "000000000000000012.50",
        "0.000000000000000000123",
        *map(repr, np.random.default_rng(0).random(50).tolist()),
    ]
    assert read_table(write("x\n" + "\n".join(texts))).frame["x"].tolist() == list(
        map(float, texts)
    )


def read_dates(*texts, **options):
    days = read_table(pd.DataFrame({"day": texts}), **options).frame["day"]
    return [str(np.datetime64(round(day * 1440), "m")).removesuffix("T00:00") for day in days]


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (
            ["15-Mar-72", "15/03/72", "15 March 1972", "Mar 15th, 1972", "15MAR1972", "15.03.72"],
            ["1972-03-15"] * 6,
        ),
        (["1-Jan-68", "1-Jan-69"], ["2068-01-01", "1969-01-01"]),
        (["15/03/2024T10:00", "01/02/2024 1:30 PM"], ["2024-03-15T10:00", "2024-02-01T13:30"]),
        (["03/15/2024", "01/02/2024"], ["2024-03-15", "2024-01-02"]),
        (["2024-03-15T10:00+05:30", "2024-03-15T10:00"], ["2024-03-15T04:30", "2024-03-15T10:00"]),
        (
            ["2024-03-15 10:00-08", "Fri, 15 Mar 2024 10:00:00 GMT"],
            ["2024-03-15T18:00", "2024-03-15T10:00"],
        ),
        (
            ["2024Q2", "2024-05", "Sept 2024", "1500-01-02"],
            ["2024-04-01", "2024-05-01", "2024-09-01", "1500-01-02"],
        ),
    ],
)
def test_a_date_is_read_by_its_format(texts, expected):
    assert read_dates(*texts) == expected


@pytest.mark.parametrize(
    "text",
    [
        "32-Jan-24",
        "30-Feb-24",
        "2024-13-01",
        "03/15/2024",
        "5 Marble 2024",
        "15/03/2024 25:00",
        "15/03/2024 13:00 AM",
    ],
)
def test_an_impossible_date_is_not_read_another_way(text):
    with pytest.raises(ValueError, match=f"{text}' in row 2, unlike the dates"):
        read_dates("15/03/2024", "16/03/2024", text)


def test_a_column_of_arrow_lists_is_text():
    pa = pytest.importorskip("pyarrow")
    lists = pd.Series([[1, 2], None, [1, 2], [3]], dtype=pd.ArrowDtype(pa.list_(pa.int64())))
    assert read_table(pd.DataFrame({"tags": lists})).frame["tags"].cat.codes.tolist() == [
        0,
        -1,
        0,
        1,
    ]


def test_a_surplus_field_in_every_row_does_not_shift_the_columns(predict, write):
    with pytest.raises(ValueError, match="has 3 columns but 2 names"):
        predict("age,cost\n48,3500,75\n24,900,2060\n")
    table = read_table(write("age,cost\n3,48,3500\n17,24,900\n"))
    assert table.frame["cost"].tolist() == [3500, 900] and "one name short" in str(table.notes[0])


def test_a_last_row_with_only_its_name_is_answered(predict):
    assert predict("name,cost\nA1,3500\nA2,900\nA3\n") == [1, 0, 0]
