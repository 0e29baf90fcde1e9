"""Which rows each member learns from, and which judge it. Nothing else knows of copies, subjects and time."""
