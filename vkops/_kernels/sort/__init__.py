"""Planners of sorting and searching."""
