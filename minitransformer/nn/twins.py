"""Students' kept work may import `record_attention` from here."""

from minitransformer.nn.recording import record_attention

__all__ = ["record_attention"]
