"""The layout ops."""

__all__: list[str] = []
