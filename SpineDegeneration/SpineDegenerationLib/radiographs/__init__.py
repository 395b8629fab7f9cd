"""The logic, panel and self-test of SpineDegeneration, the module for radiographs."""
