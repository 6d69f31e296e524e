import io

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import rdbounds as rd
from rdbounds.cli.main import cli
from rdbounds.data.beta_file import read_beta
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
            for options in (
                {},
                {"index": False},
                {"header": False},
                {"sep": "\t"},
                {"index_label": False},
            )
        ),
        pd.DataFrame(R, [2019, 2020, 2024], [2019, 2020, 2024]).to_csv(),
        NAMED.iloc[[2, 0, 1]].to_csv(),
        '"a" "b" "c"\n"a" 1 0.5 -0.25\n"b" 0.5 1 0\n"c" -0.25 0 1\n',
        '"","V1","V2","V3"\n"1",1,0.5,-0.25\n"2",0.5,1,0\n"3",-0.25,0,1\n',
        "      [,1] [,2]  [,3]\n[1,]  1.00  0.5 -0.25\n"
        "[2,]  0.50  1.0  0.00\n[3,] -0.25  0.0  1.00\n",
    ],
)
def test_a_matrix_as_people_save_it(read, text):
    np.testing.assert_array_equal(read(text), R)


@pytest.mark.parametrize("size", [1, 2])
@pytest.mark.parametrize(
    "options", [{}, {"index": False}, {"index": False, "header": False}, {"index_label": False}]
)
def test_small_whole_numbers_are_not_taken_for_names(read, size, options):
    np.testing.assert_array_equal(
        read(pd.DataFrame(np.eye(size, dtype=int)).to_csv(**options)), np.eye(size)
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no row"),
        (",a,b,c\na,?\nb,0.5,1\nc,0.2,0.1,1\n", r"row 1, column 1 .* is '\?'"),
        ("1\n(0.5),1\n0.2,0.1,1\n", r"row 2, column 1 .* is '\(0.5\)'"),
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


@pytest.mark.parametrize(
    "text", ["1\n" * 100_000, "1," * 100_000, "1 " * 100_000, "0.5\n" * 2000], ids=len
)
def test_far_too_many_rows_or_columns_are_refused(read, text):
    with pytest.raises(ValueError, match="at most 1,000 rows and columns"):
        read(text)


# With coefficients 1, 2 and 4 on fair bits, Var f follows from Sheppard's formula.
TRIAL = pd.DataFrame(
    [[1, 0.5, -0.25], [0.5, 1, 0.1], [-0.25, 0.1, 1]], *[["age", "bmi", "dose"]] * 2
)
BETA = pd.Series([1, 2, 4], TRIAL.index)
VARIANCE = BETA @ np.arcsin(TRIAL) @ BETA / (2 * np.pi)
TURNED = TRIAL.iloc[[2, 0, 1], [2, 0, 1]]
FRAMES = [
    TURNED,
    TRIAL.iloc[[1, 2, 0], [2, 0, 1]],
    TURNED.rename(index=str.upper, columns=str.upper),
    TURNED.reset_index(drop=True),
    TRIAL.set_axis(["V1", "V2", "V3"], axis=1).reset_index(drop=True),
    TURNED.mask(np.eye(3, dtype=bool)),
    *(
        TURNED.where(side)
        for k in (0, -1)
        for side in (np.tri(3, k=k, dtype=bool), np.tri(3, k=k, dtype=bool).T)
    ),
]


@pytest.mark.parametrize("frame", FRAMES)
def test_a_frame_is_matched_to_the_features_by_name(frame):
    bits = [rd.Component([0, beta], rd.Levels([0, 1]), name) for name, beta in BETA.items()]
    for model in (
        rd.BooleanModel(BETA, correlation=frame),
        rd.AdditiveModel(bits, correlation=frame),
    ):
        assert model.variance == pytest.approx(VARIANCE, rel=1e-4)
    np.testing.assert_array_equal(rd.LinearModel(BETA, correlation=frame).correlation, TRIAL)


@pytest.mark.parametrize(
    "text",
    [
        *(frame.to_csv(na_rep=gap) for frame in FRAMES for gap in ("", "NA")),
        TURNED.to_csv(header=False),
        TURNED.to_string(),
        ",age,bmi,dose\nage,1,.500**,-.250*\nbmi,.500**,1,.100\ndose,-.250*,.100,1\n** p < .01\n",
        "1\n0.5 1\n-0.25 0.1 1\n",
        "1 0.5 -0.25\n  1 0.1\n    1\n",
    ],
)
@pytest.mark.parametrize(
    "beta", ["age,bmi,dose\n1,2,4\n", BETA.to_csv(), "term,beta\nage,1\nbmi,2\ndose,4\n"]
)
def test_a_file_is_matched_to_the_coefficients_by_name(read, text, beta):
    model = rd.BooleanModel(read_beta(io.BytesIO(beta.encode())), correlation=read(text))
    np.testing.assert_array_equal(model.correlation, TRIAL)


def test_features_without_names_go_by_position():
    bits = [rd.Component(1.0)] * 3
    for model in (
        rd.LinearModel([1, 2, 4], correlation=TURNED),
        rd.AdditiveModel(bits, correlation=TURNED),
    ):
        np.testing.assert_array_equal(model.correlation, TURNED)


def test_other_names_are_refused():
    with pytest.raises(ValueError, match="no column 'bmi'"):
        rd.LinearModel(
            BETA, correlation=TURNED.rename(index={"bmi": "mass"}, columns={"bmi": "mass"})
        )


def test_chances_are_matched_by_name():
    assert rd.BooleanModel(BETA, pd.Series({"dose": 0.1, "age": 0.2, "bmi": 0.3})).pi.tolist() == [
        0.2,
        0.3,
        0.1,
    ]


def test_the_command_matches_its_two_files(tmp_path):
    BETA.to_frame().T.to_csv(tmp_path / "b.csv", index=False)
    TURNED.to_csv(tmp_path / "r.csv")
    files = ["--beta-file", str(tmp_path / "b.csv"), "--correlation", str(tmp_path / "r.csv")]
    assert (
        f"Var f = {VARIANCE:.4g}"
        in CliRunner().invoke(cli, ["boolean", *files, "--leaves", "1"]).output
    )


@pytest.mark.parametrize("header", ["id,b", "name,b", "feature,b"])
def test_names_are_matched_without_their_punctuation(read, header):
    beta = read_beta(io.BytesIO(f"{header}\ndose,1\nBody.Mass,2\nage,3\n".encode()))
    np.testing.assert_array_equal(
        rd.LinearModel(beta, correlation=read(NAMED.to_csv())).correlation, R[::-1, ::-1]
    )


@pytest.mark.parametrize(
    "heading", ["# dose,age,body mass", "# dose age body_mass", "var,dose,age,body mass"]
)
def test_names_that_cannot_be_aligned_are_not_passed_over(read, heading):
    matrix = read(f"{heading}\n1,0.3,0.6\n0.3,1,0.1\n0.6,0.1,1\n")
    assert (
        rd.LinearModel(pd.Series(1, ["dose", "age", "body mass"]), correlation=matrix).correlation[
            0, 2
        ]
        == 0.6
    )
    with pytest.raises(ValueError, match="lists the features in another order"):
        rd.LinearModel(pd.Series(1, ["age", "body mass", "dose"]), correlation=matrix)


def test_a_frames_blank_may_be_an_empty_text():
    assert (
        rd.LinearModel([1, 1], correlation=pd.DataFrame([["", ""], [0.5, ""]])).correlation[0, 1]
        == 0.5
    )
