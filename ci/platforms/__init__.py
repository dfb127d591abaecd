"""Builds for Windows, Arm Linux and macOS from x86-64 Linux, and runs what can be run there."""
