"""Linear mixed models with a random intercept and slope per person."""
