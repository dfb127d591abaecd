"""References of the products ops."""

__all__: list[str] = []
