"""What a model predicts, and how its errors are counted. One file for each loss."""
