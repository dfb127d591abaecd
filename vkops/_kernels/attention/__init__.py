"""Plans shaders/attention/; see docs/internals/networks.md."""
