"""Lower bounds: one method a file, listed in `methods`.

A module that proves a floor has `COVERS`, `declines` and `check`, which `method.Proof` describes.
The search for its certificate is in another module, and is not trusted.
"""
