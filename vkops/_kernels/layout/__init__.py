"""Plans for the ops that only move data."""
