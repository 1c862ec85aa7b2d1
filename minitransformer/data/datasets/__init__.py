"""The corpora that have names: Multi30k, and the synthetic ones."""
