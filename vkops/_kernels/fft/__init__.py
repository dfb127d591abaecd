"""The tasks of Fourier transforms."""
