"""The learner of words, rare levels and their pairs."""
