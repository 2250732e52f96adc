"""The function signature that every check shares, and its parser."""

from ctcheck.contract.parser import parse

__all__ = ["parse"]
