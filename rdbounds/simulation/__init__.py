"""The measured risk of real learners on a known model, beside the bounds for that model."""
