"""The Slicer side that the three modules share."""
