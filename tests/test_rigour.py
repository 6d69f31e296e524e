"""Results say how sure they are."""

import numpy as np
import pytest

import rdbounds as rd

MODELS = {
    "exact": lambda: rd.BooleanModel([1, 2]),
    "quadrature": lambda: rd.AdditiveModel([rd.Component(np.square)]),
    "statistical": lambda: rd.BooleanModel([1, 2], correlation=[[1, 0.5], [0.5, 1]]),
}


@pytest.mark.slow
@pytest.mark.parametrize("rigour", MODELS)
def test_in_objects_json_and_text(rigour):
    found = rd.analyze(MODELS[rigour](), n=30, leaves=2)
    one, drawn = found.results[0].brackets["ancestor"], rigour == "statistical"
    for result in (found, one, one.risk, found.leaf_budget):
        data = result.to_dict()
        assert result.rigour == data["rigour"] == rigour
        assert data.get("confidence") == (0.99 if drawn else None)
    text = str(found)
    assert f"Rigour: {rigour}." in text and ("99%" in text.split("Rigour")[1][:200]) == drawn
    assert "best honest tree" in text and "no tree beats" not in text


def test_an_upper_bound_above_the_variance_is_called_vacuous():
    found = rd.analyze(rd.LinearModel([1] * 5), n=10, sigma2=100, bracket=False)
    assert found.results[0].bounds["proposition_5_2"].value > found.variance
    (row,) = (line for line in str(found).splitlines() if line.startswith("Proposition 5.2"))
    assert "vacuous" in row and "%" not in row
