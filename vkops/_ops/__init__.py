"""The public ops, one package or module per family. Each checks its arguments and names a task."""
