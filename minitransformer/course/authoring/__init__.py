"""What lessons and their exercises are written with. See docs/writing-lessons.md."""
