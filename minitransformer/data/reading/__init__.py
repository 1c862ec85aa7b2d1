"""Users' files of sentence pairs. Start at reader.py."""
