"""References of the elementwise ops."""

__all__: list[str] = []
