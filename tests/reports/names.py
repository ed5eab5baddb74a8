"""Names that HTML, Plotly, matplotlib or Markdown would read as something else."""

ODD = "<B>A&$B_$</B>"
ODD_COLUMN = "</script><img src=x> $\\frac$ %{x}"
