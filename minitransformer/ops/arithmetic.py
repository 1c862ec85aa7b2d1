"""The ops behind + - * / ** @, and exp, log, sin and tanh. They broadcast as NumPy does."""

from minitransformer.backend import Array, array_module
from minitransformer.ops.broadcasting import unbroadcast
from minitransformer.ops.op import Op


class Add(Op):
    """y = a + b"""

    def forward(self, a: Array, b: Array) -> Array:
        self.a_shape, self.b_shape = a.shape, b.shape
        return a + b

    def backward(self, dy: Array) -> tuple[Array, Array]:
        return unbroadcast(dy, self.a_shape), unbroadcast(dy, self.b_shape)


class Subtract(Op):
    """y = a - b"""

    def forward(self, a: Array, b: Array) -> Array:
        self.a_shape, self.b_shape = a.shape, b.shape
        return a - b

    def backward(self, dy: Array) -> tuple[Array, Array]:
        return unbroadcast(dy, self.a_shape), -unbroadcast(dy, self.b_shape)


class Multiply(Op):
    """y = a * b, entry by entry"""

    def forward(self, a: Array, b: Array) -> Array:
        self.a, self.b = a, b
        return a * b

    def backward(self, dy: Array) -> tuple[Array, Array]:
        da = unbroadcast(dy * self.b, self.a.shape) if self.needs_input_grad[0] else None
        db = unbroadcast(dy * self.a, self.b.shape) if self.needs_input_grad[1] else None
        return da, db


class Divide(Op):
    """y = a / b"""

    def forward(self, a: Array, b: Array) -> Array:
        self.a_shape, self.b, self.y = a.shape, b, a / b
        return self.y

    def backward(self, dy: Array) -> tuple[Array, Array]:
        da = dy / self.b
        db = unbroadcast(-da * self.y, self.b.shape) if self.needs_input_grad[1] else None
        return unbroadcast(da, self.a_shape), db


class Power(Op):
    """y = a ** b"""

    def forward(self, a: Array, b: Array) -> Array:
        self.a, self.b, self.y = a, b, a**b
        return self.y

    def backward(self, dy: Array) -> tuple[Array, Array]:
        xp, a, b = array_module(dy), self.a, self.b
        da = db = None
        if self.needs_input_grad[0]:  # b a^(b-1), which is 0 for b = 0, even at a = 0
            da = unbroadcast(dy * b * a ** xp.where(b == 0, b, b - 1), a.shape)
        if self.needs_input_grad[1]:  # a^b log(a), which tends to 0 at a = 0
            db = unbroadcast(dy * self.y * xp.log(xp.where(a == 0, a + 1, a)), b.shape)
        return da, db


class MatMul(Op):
    """(..., N, K) @ (..., K, M). Derivation: docs/derivations/linear.md.

    `Tensor.__matmul__` turns vectors into matrices first.
    """

    def forward(self, a: Array, b: Array) -> Array:
        self.a, self.b = a, b
        return a @ b

    def backward(self, dy: Array) -> tuple[Array, Array]:
        da = unbroadcast(dy @ self.b.mT, self.a.shape) if self.needs_input_grad[0] else None  # (5)
        db = unbroadcast(self.a.mT @ dy, self.b.shape) if self.needs_input_grad[1] else None  # (6)
        return da, db


class Exp(Op):
    """y = exp(x)"""

    def forward(self, x: Array) -> Array:
        self.y = array_module(x).exp(x)
        return self.y

    def backward(self, dy: Array) -> Array:
        return dy * self.y


class Log(Op):
    """y = ln(x)"""

    def forward(self, x: Array) -> Array:
        self.x = x
        return array_module(x).log(x)

    def backward(self, dy: Array) -> Array:
        return dy / self.x


class Sin(Op):
    """y = sin(x)"""

    def forward(self, x: Array) -> Array:
        self.x = x
        return array_module(x).sin(x)

    def backward(self, dy: Array) -> Array:
        return dy * array_module(dy).cos(self.x)


class Tanh(Op):
    """y = tanh(x)"""

    def forward(self, x: Array) -> Array:
        self.y = array_module(x).tanh(x)
        return self.y

    def backward(self, dy: Array) -> Array:
        return dy * (1 - self.y * self.y)
