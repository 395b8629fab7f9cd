"""Training on the spherical maps of any bone."""
