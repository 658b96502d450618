"""The operators as PyTorch functions, derived from their declarations."""
