"""The names that the floors for interactions have yet to import from `fibres`."""

from rdbounds.floors.prices.fibres import Ramp, cheapest, over_runs
from rdbounds.floors.prices.fibres import rarity_charge as depth_charge

__all__ = ["Ramp", "cheapest", "depth_charge", "over_runs"]
