"""PyTorch's graphs, from `torch.export` and `torch.compile`. Nothing else in the package imports PyTorch for them."""
