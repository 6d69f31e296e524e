"""The layout of a CSV file."""

import pytest

from rdbounds.data.table import read_table


def test_an_empty_first_row_is_no_header(tmp_path):
    (tmp_path / "table.csv").write_text('""\n0\t1.5\n2\t3\n')
    with pytest.raises(ValueError, match="row 2, holds numbers such as 0"):
        read_table(tmp_path / "table.csv")
