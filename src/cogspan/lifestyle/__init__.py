"""Lifestyle indices and latent class growth analysis (Anatürk et al.)."""
