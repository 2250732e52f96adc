"""Mach-O, as macOS and iOS use it."""
