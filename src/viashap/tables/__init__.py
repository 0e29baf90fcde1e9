"""From the tables that users bring to the numbers that networks read."""
