"""The planner of random draws."""
