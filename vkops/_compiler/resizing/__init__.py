"""Makes a program for new sizes from a trace at other sizes. See docs/internals/sizes.md."""
