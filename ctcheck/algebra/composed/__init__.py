"""Proofs of functions from the proofs of those that they call."""
