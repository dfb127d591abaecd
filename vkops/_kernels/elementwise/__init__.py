"""The elementwise engine: every op is a short program for one shader."""
