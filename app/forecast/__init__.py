"""The time and traffic of a run, from rehearsals on small tables that stand in."""
