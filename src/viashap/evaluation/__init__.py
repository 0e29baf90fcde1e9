"""How well predictions match outcomes: the measures of each field, and their intervals."""
