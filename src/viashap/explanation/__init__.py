"""Values with their names, and what can be made of them. Plain arrays: nothing here knows of torch."""
