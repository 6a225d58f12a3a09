"""Brain and cognitive age models: training, scoring, correction and accuracy."""
