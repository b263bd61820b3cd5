"""Tables in CSV, Parquet and XLSX files."""
