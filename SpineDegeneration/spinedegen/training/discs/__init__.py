"""Training and evaluation for lumbar MRI."""
