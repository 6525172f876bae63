"""`report.html`: one file that needs no network, and that can be read where scripts and styles are forbidden."""
