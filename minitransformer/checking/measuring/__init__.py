"""Finite differences, and how the backward pass compares with them."""
