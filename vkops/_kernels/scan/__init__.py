"""Planners of the running folds, and of compaction."""
