"""Tables, JSON, CSV and plots. Computes nothing. Importing it registers how each result shows itself."""

from rdbounds.report import analysis_text, display, fit, simulation, simulation_plot, smooth  # noqa: F401
