"""A fileset that follows PostgreSQL: its delay, its pace, and what it costs a probe."""
