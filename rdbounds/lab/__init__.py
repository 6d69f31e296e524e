"""Real learners and real data. Everything here needs the 'lab' extra, imported late."""
