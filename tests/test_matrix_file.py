import numpy as np
import pandas as pd
import pytest

from rdbounds.data.matrix_file import read_matrix

R = np.array([[1, 0.5, -0.25], [0.5, 1, 0], [-0.25, 0, 1]])
NAMED = pd.DataFrame(R, ["age", "body mass", "dose"], ["age", "body mass", "dose"])
PLAIN = "1,0.5,-0.25\n0.5,1,0\n-0.25,0,1\n"


@pytest.fixture
def read(tmp_path):
    def reader(text):
        (tmp_path / "r.csv").write_bytes(text.encode())
        return read_matrix(tmp_path / "r.csv")

    return reader


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        PLAIN.replace(",", "  "),
        "\ufeff" + PLAIN.replace(",", ";").replace(".", ",").replace("\n", "\r\n"),
        "Correlations, by site\n\n" + PLAIN.replace("-", "−"),
        "# as numpy saves it\n" + "\n".join(" ".join(f"{x:.18e}" for x in row) for row in R),
        "".join(f",{line},\n,,,,\n" for line in NAMED.to_csv().splitlines()),
        str(R),
        str(R.tolist()).replace("], ", "],\n"),
        *(
            frame.to_csv(**options)
            for frame in (NAMED, pd.DataFrame(R), NAMED.rename_axis("feature"))
            for options in ({}, {"index": False}, {"header": False}, {"sep": "\t"}, {"index_label": False})
        ),
        pd.DataFrame(R, [2019, 2020, 2024], [2019, 2020, 2024]).to_csv(),
        NAMED.iloc[[2, 0, 1]].to_csv(),
        '"a" "b" "c"\n"a" 1 0.5 -0.25\n"b" 0.5 1 0\n"c" -0.25 0 1\n',
        '"","V1","V2","V3"\n"1",1,0.5,-0.25\n"2",0.5,1,0\n"3",-0.25,0,1\n',
        "      [,1] [,2]  [,3]\n[1,]  1.00  0.5 -0.25\n[2,]  0.50  1.0  0.00\n[3,] -0.25  0.0  1.00\n",
    ],
)
def test_a_matrix_as_people_save_it(read, text):
    np.testing.assert_array_equal(read(text), R)


@pytest.mark.parametrize("size", [1, 2])
@pytest.mark.parametrize("options", [{}, {"index": False}, {"index": False, "header": False}, {"index_label": False}])
def test_small_whole_numbers_are_not_taken_for_names(read, size, options):
    np.testing.assert_array_equal(read(pd.DataFrame(np.eye(size, dtype=int)).to_csv(**options)), np.eye(size))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no row"),
        (PLAIN[1:], "row 1, column 1 .* is empty"),
        ("nan" + PLAIN[1:], "row 1, column 1 .* is 'nan'"),
        (PLAIN.replace("1,0\n", "1,NA\n"), r"row 2, column 3 \(line 2\) is 'NA'"),
        (PLAIN.replace("1,0.5", "l,0.5"), "row 1, column 1 .* is 'l'"),
        ("1\n0.5,1\n-0.25,,1\n", "row 1, column 2 .* is empty"),
        ("1,0.5,-0.25\n0.5,1,0\n", "2 rows .* 3 entries"),
        (PLAIN + "0,0,0\n", "4 rows .* 3 entries"),
        (",a,b\nb,1,0.5\nc,0.5,1\n", "row 1 is 'b', column 1 'a'"),
    ],
)
def test_a_broken_matrix_is_refused_by_entry(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)
