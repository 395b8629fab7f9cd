"""The logic, panel and self-test of DiscDegeneration."""
