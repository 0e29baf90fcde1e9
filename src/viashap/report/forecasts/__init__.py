"""Predictions beside outcomes, with the measures, tables and plots of their field. A class for each kind of target."""
