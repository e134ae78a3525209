"""PyTensor graphs as NumPy or Numba functions. It holds no statistics."""
