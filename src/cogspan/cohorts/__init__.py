"""From a cohort's files to its visits and feature tables."""
