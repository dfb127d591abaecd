"""Times vkops beside its peers: `make bench`, or `python -m benchmarks --help`."""
