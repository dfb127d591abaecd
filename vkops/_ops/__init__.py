"""The public ops, by the topics of NumPy's manual. Each checks its arguments and names a task."""
