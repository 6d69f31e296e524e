"""J and G for one feature of variance 1."""

from rdbounds.floors.prices.cut_costs import PRICES as FINE_PRICES
from rdbounds.floors.prices.cut_costs import _uniform_line as uniform_line_costs
from rdbounds.floors.prices.cut_costs import fine_prices, shape_prices

__all__ = ["FINE_PRICES", "fine_prices", "shape_prices", "uniform_line_costs"]
