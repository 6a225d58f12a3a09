"""The residual reserve index, its clinical proxies and their moderation tests (Gavett et al.)."""
