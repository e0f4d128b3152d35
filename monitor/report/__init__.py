"""Terminal tables, figures and HTML."""
