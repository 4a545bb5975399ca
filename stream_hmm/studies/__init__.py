"""Offline analysis: model size, differences between groups, outcomes, drawings and reports."""
