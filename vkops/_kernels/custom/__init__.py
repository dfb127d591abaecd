"""Users' own kernels: compiling them, reading their interfaces, and their tasks."""
