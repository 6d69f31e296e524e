"""The checker of certificates, which proves both ends of a bracket again from the file alone.

This folder needs only python-flint and numpy, and works when copied out of rdbounds.
docs/reference/certificate.md specifies the file, and says which module follows which proof.
Start reading at `verdict.py`.

Calls of `spend` only limit the running time and memory. An audit of the proofs can pass over them.
"""
