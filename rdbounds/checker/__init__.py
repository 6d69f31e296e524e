"""The checker of certificates. It proves both ends of a bracket again from the model in the file, in ball arithmetic.

This folder needs only python-flint and numpy, and works when copied out of rdbounds. docs/reference/certificate.md
describes the file, and says which module follows which proof. Start reading at `verdict.py`.
"""
