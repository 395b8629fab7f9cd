"""Osteophyte formation and growth (Wu, Wang and Li 2024). Start at `forecast.forecast` or `fit.fit_cohort`."""
