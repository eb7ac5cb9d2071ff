"""What every network shares: the training loop, checkpoints, devices and presets."""
