"""Charts, HTML and Markdown."""
