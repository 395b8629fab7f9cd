"""Images with their geometry: reading, resampling and writing."""
