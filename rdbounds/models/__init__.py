"""What is assumed: features, models, profiles and the model file. Validates once and solves nothing."""
