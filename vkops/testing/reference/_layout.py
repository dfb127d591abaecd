"""References of the layout ops."""

__all__: list[str] = []
