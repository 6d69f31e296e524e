"""The steps of rarity over which the floors take their minimum."""

from rdbounds.floors.prices.interval import depths_of as rarities_of

__all__ = ["rarities_of"]
