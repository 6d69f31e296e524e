"""Tables, JSON, CSV and plots. Computes nothing."""
