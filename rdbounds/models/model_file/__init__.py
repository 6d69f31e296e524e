"""The TOML model file of docs/reference/model-file.md.

It holds numbers and names only, and nothing in it is evaluated.
"""

from rdbounds.models.model_file.feature_entries import law_entry
from rdbounds.models.model_file.reading import load_model
from rdbounds.models.model_file.writing import save_model
