"""Multi-head attention (section 3.2.2). Derivation: docs/derivations/multi-head.md."""

from minitransformer import ops
from minitransformer.autograd import Tensor, apply
from minitransformer.backend import Array
from minitransformer.errors import InputError
from minitransformer.nn import functional as F
from minitransformer.nn.cache import Cache
from minitransformer.nn.layers import Linear
from minitransformer.nn.module import Module


class MultiHeadAttention(Module):
    """H attentions side by side, each in a K-wide projection of its own. K is D / H by default."""

    supports_cache = True

    def __init__(self, width: int, heads: int, head_width: int | None = None) -> None:
        if heads < 1 or (head_width is None and width % heads):
            raise InputError(f"A width of {width} cannot be shared equally among {heads} heads.")
        self.heads = heads
        inner = heads * (head_width or width // heads)
        self.query = Linear(width, inner)
        # A key bias adds the same number to all of a query's scores, which softmax ignores. Its
        # gradient would be pure rounding noise, and Adam would turn that into full-size steps.
        self.key = Linear(width, inner, bias=False)
        self.value = Linear(width, inner)
        self.output = Linear(inner, width)

    def forward(
        self, x: Tensor, context: Tensor, mask: Array | None = None, cache: Cache | None = None
    ) -> Tensor:
        """Each position of x (B, T, D) gathers from `context` (B, S, D): x itself, or the memory.

        `mask` broadcasts to (B, H, T, S), and is True where a query may attend.
        """
        if cache is None:
            return self.attend(x, *self.keys_and_values(context), mask)
        k, v = cache.projected(self, context, self.keys_and_values)
        queries = x.reshape(len(k), -1, x.shape[-1])  # a sentence's hypotheses share its memory
        return self.attend(queries, k, v, mask).reshape(*x.shape[:-1], -1)

    def keys_and_values(self, context: Tensor) -> tuple[Tensor, Tensor]:
        """(B, S, D) -> k and v, each (B, H, S, K)"""
        return self.split_heads(self.key(context)), self.split_heads(self.value(context))  # (2)

    def attend(self, x: Tensor, k: Tensor, v: Tensor, mask: Array | None = None) -> Tensor:
        """What the queries of x (B, T, D) gather from k and v: (B, T, D)."""
        q = self.split_heads(self.query(x))  # (1)
        return self.output(self.merge_heads(F.attention(q, k, v, mask)))  # (4), (6)

    def split_heads(self, x: Tensor) -> Tensor:
        """(B, T, H K) -> (B, H, T, K)"""
        return apply(ops.SplitHeads, x, heads=self.heads)  # (3)

    def merge_heads(self, x: Tensor) -> Tensor:
        """(B, H, T, K) -> (B, T, H K)"""
        return apply(ops.MergeHeads, x)  # (5)
