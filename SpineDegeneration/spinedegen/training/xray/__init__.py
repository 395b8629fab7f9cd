"""Training and evaluation for lateral radiographs."""
