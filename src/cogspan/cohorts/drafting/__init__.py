"""Drafting a study file from the data files themselves."""
