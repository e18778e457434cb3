"""Files and feeds into topics."""
