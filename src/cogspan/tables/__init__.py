"""Each warehouse table is declared once; schemas, checks and the data dictionary derive from it."""
