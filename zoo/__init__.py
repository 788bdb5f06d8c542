"""Real models, exported from PyTorch and checked against it. `make zoo` runs `zoo.export`, then `zoo.check`."""
