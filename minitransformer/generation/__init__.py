"""From a decoder's logits to tokens. Nothing here knows a task."""
