"""The steps of a search on noise-free draws, for models whose cells have no closed form."""
