"""Judging one party's predictions by another's observations: all that `score` opens."""
