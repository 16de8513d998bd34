"""What delimited text and worksheets share: finding the table, and reading its cells."""
