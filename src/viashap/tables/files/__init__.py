"""Tables on disk: text, workbooks and Parquet, read and written a batch at a time."""
