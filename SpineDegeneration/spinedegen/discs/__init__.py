"""Lumbar MRI: segmented, measured and graded discs. Start at `analysis.analyze`."""
