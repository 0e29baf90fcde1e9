"""The learner of oblivious trees."""
