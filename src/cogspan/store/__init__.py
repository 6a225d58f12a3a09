"""The results folder: immutable objects, cached work, snapshots and the warehouse file."""
