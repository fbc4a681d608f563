"""Table 1 over sites that hold different rows."""
