"""Find files, decode photos, and decide whose they are."""
