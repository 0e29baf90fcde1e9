"""Files on disk: tables as text, workbooks and Parquet, a batch at a time, and atomic writes."""
