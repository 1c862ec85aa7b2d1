"""Where the shards of a training step run."""
