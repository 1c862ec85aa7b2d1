"""What has taken the place of the paper's layers since 2017. pretrained/ is built of these."""

from minitransformer import ops
from minitransformer.autograd import Tensor, apply
from minitransformer.backend import Array
from minitransformer.errors import InputError
from minitransformer.nn import functional as F
from minitransformer.nn import initial
from minitransformer.nn.attention import MultiHeadAttention
from minitransformer.nn.layers import Linear, Residual
from minitransformer.nn.module import Module

ACTIVATIONS = {  # by their names in a checkpoint's config
    "relu": ops.ReLU,
    "silu": ops.SiLU,
    "gelu": ops.GELU,
    "gelu_new": ops.TanhGELU,
    "gelu_pytorch_tanh": ops.TanhGELU,
}


class RMSNorm(Module):
    """Layer norm without its centring and its bias (Zhang and Sennrich, 2019)."""

    supports_cache = True

    def __init__(self, width: int, eps: float = 1e-6) -> None:
        self.gain, self.eps = initial.constant(width, value=1), eps

    def forward(self, x: Tensor) -> Tensor:
        return F.rms_norm(x, self.gain, self.eps)


class PreNorm(Residual):
    """x + dropout(sublayer(norm(x))), with any norm."""

    supports_cache = True

    def __init__(self, norm: Module, dropout: float = 0.0) -> None:
        self.norm, self.dropout, self.norm_first = norm, dropout, True  # type: ignore[assignment]


class MLP(Module):
    """The paper's feed-forward layer, with any activation."""

    supports_cache = True

    def __init__(self, width: int, hidden: int, activation: str, bias: bool = True) -> None:
        self.expand, self.contract = Linear(width, hidden, bias), Linear(hidden, width, bias)
        self.activation = activation

    def forward(self, x: Tensor) -> Tensor:
        return self.contract(apply(ACTIVATIONS[self.activation], self.expand(x)))


class GatedMLP(Module):
    """One projection, activated, scales another. With SiLU, that is SwiGLU (Shazeer, 2020)."""

    supports_cache = True

    def __init__(self, width: int, hidden: int, activation: str = "silu") -> None:
        self.gate, self.expand = Linear(width, hidden, False), Linear(width, hidden, False)
        self.contract, self.activation = Linear(hidden, width, False), activation

    def forward(self, x: Tensor) -> Tensor:
        a, b = self.gate(x), self.expand(x)
        if self.activation == "silu":
            return self.contract(apply(ops.SwiGLU, a, b))
        return self.contract(apply(ACTIVATIONS[self.activation], a) * b)


class GroupedAttention(MultiHeadAttention):
    """Rotary self-attention, in which H heads share G heads of keys and values, with no biases.

    The cache then shrinks by H / G (Ainslie et al., 2023).
    """

    supports_cache = True

    def __init__(
        self, width: int, heads: int, head_width: int, groups: int, base: float = 10000.0
    ) -> None:
        if heads % groups:
            raise InputError(f"{heads} heads cannot share {groups} heads of keys equally.")
        self.heads, self.groups, self.base = heads, groups, base
        self.query = Linear(width, heads * head_width, bias=False)
        self.key = Linear(width, groups * head_width, bias=False)
        self.value = Linear(width, groups * head_width, bias=False)
        self.output = Linear(heads * head_width, width, bias=False)

    def keys_and_values(self, context: Tensor) -> tuple[Tensor, Tensor]:
        """(B, S, D) -> k and v, each (B, G, S, K)"""
        k, v = (
            apply(ops.SplitHeads, f(context), heads=self.groups) for f in (self.key, self.value)
        )
        return k, v

    def attend(self, x: Tensor, k: Tensor, v: Tensor, mask: Array | None = None) -> Tensor:
        q = self.split_heads(self.query(x))
        start = k.shape[-2] - q.shape[-2]  # with a cache, the T queries are the last of S keys
        q, k = F.rotary(q, start, self.base), F.rotary(k, 0, self.base)
        k, v = (apply(ops.RepeatHeads, y, times=self.heads // self.groups) for y in (k, v))
        return self.output(self.merge_heads(F.attention(q, k, v, mask)))
