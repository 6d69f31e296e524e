"""Tables, JSON, CSV and plots. Nothing is computed here.

Importing this package registers how each kind of result prints and draws itself.
"""

from rdbounds.report import (  # noqa: F401
    analysis_text,
    display,
    fit,
    score,
    simulation,
    simulation_plot,
)
from rdbounds.smooth import report  # noqa: F401
