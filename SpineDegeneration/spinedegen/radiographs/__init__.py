"""Lateral radiographs: landmarks, sagittal balance and new bone. Start at `analysis.analyze`."""
