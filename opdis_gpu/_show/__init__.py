"""Results for people: the summary, the plots and the report."""
