"""Agreement between raters. Start at `analysis.agreement`."""
