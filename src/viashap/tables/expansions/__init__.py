"""What one column expands into inside an exact model, where it stays one player."""
