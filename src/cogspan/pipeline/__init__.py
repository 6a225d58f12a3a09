"""The stages of a run: which rows each unit of work gets, and where its results go."""
