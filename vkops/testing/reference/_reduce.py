"""References of the reduce ops."""

__all__: list[str] = []
