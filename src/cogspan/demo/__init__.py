"""A synthetic study whose effects are planted, so that every result can be held against the truth."""
