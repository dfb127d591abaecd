"""The tasks that factor and solve small matrices, and parts of large ones."""
