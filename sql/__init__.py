"""The views of the warehouse, and worked example queries."""
