"""The products ops."""

__all__: list[str] = []
