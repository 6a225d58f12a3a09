"""Positive-Agers and Cognitive Decliners (Fili et al., Mohammadiarvejeh et al.)."""
