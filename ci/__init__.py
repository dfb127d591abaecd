"""Scripts behind `make test` and `make wheels`."""
