"""The HTML report: findings, warnings, figures and a methods paragraph, all read from the warehouse."""
