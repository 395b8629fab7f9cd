"""Training and evaluation for bone shape."""
