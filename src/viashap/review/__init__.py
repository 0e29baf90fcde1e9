"""What a reviewer asks of a fitted model: shapes, edits, cards and counterfactuals."""
