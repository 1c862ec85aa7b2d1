"""Finding the line that is wrong: by trying small edits, and by watching the code's values."""
