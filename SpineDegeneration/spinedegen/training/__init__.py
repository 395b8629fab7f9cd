"""Building and evaluating the models. Nothing outside the command line imports this."""
