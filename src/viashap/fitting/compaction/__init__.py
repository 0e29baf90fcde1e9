"""The last step of a fit: the fewest trees and units that reproduce the ensemble's scores."""
