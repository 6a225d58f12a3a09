"""The study file: its settings, and how it is loaded and checked."""
