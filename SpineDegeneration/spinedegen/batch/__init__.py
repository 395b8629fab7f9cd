"""One analysis on many cases."""
