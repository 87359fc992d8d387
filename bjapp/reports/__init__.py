"""Strategy charts, evaluation tables, HTML reports and printable cards, for every front end."""
