"""What stands in for the paper's parts in experiments: other attentions, GRUs, convolutions."""
