"""Permutation correlations, replication and regressions (Boyle et al., Anatürk et al.)."""
