"""What a student's notebook runs: checks, hints and kept work."""
