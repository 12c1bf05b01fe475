"""Derived tables, captions and the HTML page, from finished studies. See docs/report.md."""
