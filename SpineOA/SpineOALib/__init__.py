"""The logic, panel and self-test of SpineOA."""
