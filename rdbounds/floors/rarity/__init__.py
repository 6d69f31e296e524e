"""Floors that pay for the empty leaves of an honest tree under the `ancestor` rule.

`program` checks the rarity program's certificate, with `window`, `terms`, `shapes`, `boxes` and
`enclosure`, and `search` finds it. `last_node` is a quicker floor. See
docs/proofs/rarity-program.md.
"""
