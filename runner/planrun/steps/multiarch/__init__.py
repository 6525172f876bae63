"""Kinds that build for several architectures and inspect the product: `compile`, `hipify` and `aoti`."""
