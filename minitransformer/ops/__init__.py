"""Forward and backward passes on plain arrays, one file for each derivation."""

from minitransformer.ops.activations import GELU, SiLU, TanhGELU
from minitransformer.ops.additive_scores import AdditiveScores
from minitransformer.ops.arithmetic import (
    Add,
    Divide,
    Exp,
    Log,
    MatMul,
    Multiply,
    Power,
    Sin,
    Subtract,
    Tanh,
)
from minitransformer.ops.attention import Attention
from minitransformer.ops.biased_attention import BiasedAttention
from minitransformer.ops.convolution import GatedConvolution
from minitransformer.ops.cross_entropy import CrossEntropy
from minitransformer.ops.dropout import Dropout, ResidualDropout
from minitransformer.ops.embedding import Embedding
from minitransformer.ops.gru import GRU
from minitransformer.ops.heads import MergeHeads, SplitHeads
from minitransformer.ops.layer_norm import LayerNorm
from minitransformer.ops.learned_positions import LearnedFrequencies, LearnedPositions
from minitransformer.ops.linear import Linear
from minitransformer.ops.linear_cross_entropy import LinearCrossEntropy
from minitransformer.ops.log_softmax import LogSoftmax
from minitransformer.ops.lora import LoRA
from minitransformer.ops.movement import Concatenate, Index, MaskedFill, Reshape, Transpose
from minitransformer.ops.op import Op
from minitransformer.ops.positions import PositionalEncoding
from minitransformer.ops.reductions import Max, Sum
from minitransformer.ops.relu import ReLU
from minitransformer.ops.repeat_heads import RepeatHeads
from minitransformer.ops.rms_norm import RMSNorm
from minitransformer.ops.rotary import Rotary, RotaryWithBase
from minitransformer.ops.sigmoid import Sigmoid
from minitransformer.ops.softmax import Softmax
from minitransformer.ops.swiglu import SwiGLU

__all__ = [
    "Add",
    "AdditiveScores",
    "Attention",
    "BiasedAttention",
    "Concatenate",
    "CrossEntropy",
    "Divide",
    "Dropout",
    "Embedding",
    "Exp",
    "GELU",
    "GRU",
    "GatedConvolution",
    "Index",
    "LayerNorm",
    "LearnedFrequencies",
    "LearnedPositions",
    "Linear",
    "LinearCrossEntropy",
    "LoRA",
    "Log",
    "LogSoftmax",
    "MaskedFill",
    "MatMul",
    "Max",
    "MergeHeads",
    "Multiply",
    "Op",
    "PositionalEncoding",
    "Power",
    "RMSNorm",
    "ReLU",
    "RepeatHeads",
    "Reshape",
    "ResidualDropout",
    "Rotary",
    "RotaryWithBase",
    "SiLU",
    "Sigmoid",
    "Sin",
    "Softmax",
    "SplitHeads",
    "Subtract",
    "Sum",
    "SwiGLU",
    "Tanh",
    "TanhGELU",
    "Transpose",
]
