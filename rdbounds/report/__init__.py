"""Tables, JSON, CSV and plots. Computes nothing. Importing it registers how each result shows itself."""

from rdbounds.report import analysis_text, display, error_plots, fit, score, simulation  # noqa: F401
from rdbounds.smooth import report  # noqa: F401
