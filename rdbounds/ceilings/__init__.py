"""Searches for real trees, whose risks are the ceilings. `methods` lists them and scores them.

Each search takes a question and a floor for it, and yields candidate trees. The floor only sets the
search's scale and tells it when to stop. The whole folder uses these words.

- A *shape* is a law with a function on it. Features whose components are multiples of one function
  share a shape, and each has its own *factor*.
- A shape's `span` is its range if it is a uniform line, and is None otherwise. Its `levels` is its
  number of levels, or None if it is continuous.
- A *stage* is a feature that is worth cutting, with its shape and factor. An `order` lists the
  stages, usually with the strongest first.
- Several parents may *share* a split, so that equal subtrees are stored once. For that, a tree may
  give a uniform line's thresholds as fractions of the cell's interval, and it then lists the line
  in its `spans`.
- h is the mean of 1/N for a leaf that gets N samples, with 0 for N = 0. See "A leaf" in
  docs/proofs/exact-risk.md.
"""
