"""The learner of cosine units."""
