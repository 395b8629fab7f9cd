"""Bone shape: knee segmentation, spherical maps and osteoarthritis. Start at `analysis.analyze`."""
