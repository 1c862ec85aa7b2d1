"""The array. It wraps a NumPy array, since a subclass would mix with host arrays unnoticed."""

import sys
from types import SimpleNamespace

import numpy as np

from tests.gpu.stand_in.device import TF32, OutOfMemoryError, device

# Each method that is NumPy's own, with the keywords that it may be given.
COMPUTING_METHODS = {
    "all": "axis keepdims",
    "any": "axis keepdims",
    "argmax": "axis keepdims",
    "clip": "min max",
    "conj": "",
    "copy": "",
    "max": "axis keepdims",
    "mean": "axis dtype keepdims",
    "min": "axis keepdims",
    "repeat": "axis",
    "sum": "axis dtype keepdims",
    "var": "axis dtype keepdims",
}
VIEWING_METHODS = {"ravel": "", "reshape": "", "squeeze": "axis", "swapaxes": "", "transpose": ""}
OPERATORS = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "truediv": np.true_divide,
    "floordiv": np.floor_divide,
    "mod": np.remainder,
    "pow": np.power,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "rshift": np.right_shift,
}
COMPARISONS = {
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "eq": np.equal,
    "ne": np.not_equal,
}


class ndarray:
    __slots__ = ("_host",)
    __hash__ = None

    def __init__(self, host):
        if host.dtype.kind not in "biufc":
            raise ValueError(f"Unsupported dtype {host.dtype}")
        self._host = host

    shape = property(lambda self: self._host.shape)
    dtype = property(lambda self: self._host.dtype)
    ndim = property(lambda self: self._host.ndim)
    size = property(lambda self: self._host.size)
    nbytes = property(lambda self: self._host.nbytes)
    real = property(lambda self: view_or_copy(self._host.real, self))
    imag = property(lambda self: view_or_copy(self._host.imag, self))
    T = property(lambda self: self.transpose())
    mT = property(lambda self: self.swapaxes(-1, -2))
    flags = property(lambda self: SimpleNamespace(c_contiguous=self._host.flags.c_contiguous))

    def __len__(self):
        return len(self._host)

    def __iter__(self):
        return (self[i] for i in range(len(self)))

    def astype(self, dtype, *, copy=True):
        with np.errstate(all="ignore"):
            return view_or_copy(self._host.astype(dtype, copy=copy), self)

    def view(self, dtype):
        assert self.flags.c_contiguous, "CuPy may refuse to view this as a type of another size"
        return view_or_copy(self._host.view(dtype), self)

    # Reading a value makes the host wait.

    def get(self):
        device.counts.waits += 1
        return self._host.copy()

    def item(self):
        return self.get().item()

    def tolist(self):
        return self.get().tolist()

    def __bool__(self):
        return bool(self.get())

    def __float__(self):
        return float(self.get())

    def __int__(self):
        return int(self.get())

    def __repr__(self):
        return repr(self.get())

    def __format__(self, spec):
        return format(self.get(), spec)

    # NumPy may hand its work over, but may not take the values.

    def __array__(self, dtype=None, copy=None):
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Use `.get()`.")

    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        own = getattr(sys.modules["cupy"], ufunc.__name__, None)
        if "out" in options:
            (options["out"],) = options["out"]
        return own(*inputs, **options) if own and method == "__call__" else NotImplemented

    def __array_function__(self, function, types, arguments, options):
        own = getattr(sys.modules["cupy"], function.__name__, None)
        return own(*arguments, **options) if own else NotImplemented

    # Indexing

    def __getitem__(self, key):
        key, has_arrays = host_key(key, self.shape)
        return computed(self._host[key]) if has_arrays else view_or_copy(self._host[key], self)

    def __setitem__(self, key, value):
        device.counts.calls += 1
        self._host[host_key(key, self.shape)[0]] = operand(value)

    def __matmul__(self, other):
        return NotImplemented if _takes_over(other) else matmul(self, other)

    def __neg__(self):
        return compute(np.negative, self)

    def __invert__(self):
        return compute(np.invert, self)

    def __abs__(self):
        return compute(np.absolute, self)


def operand(value):
    """What NumPy is to compute with. Only device arrays and scalars may take part."""
    if isinstance(value, ndarray):
        return value._host
    if isinstance(value, bool | int | float | complex | np.generic):
        return value
    raise TypeError(f"Unsupported type {type(value)}")


def host_array(value):
    if not isinstance(value, ndarray):
        raise TypeError(f"Expected a cupy.ndarray, not {type(value)}")
    return value._host


def allocated(host):
    if host.nbytes > device.largest_array:
        raise OutOfMemoryError(f"Out of memory allocating {host.nbytes:,} bytes")
    return ndarray(host)


def computed(result):
    """A result is a new array in C order. A reduction gives an array too, with no axes."""
    device.counts.calls += 1
    return allocated(np.asarray(result, order="C"))


def view_or_copy(host, origin):
    if host.size and not np.may_share_memory(host, origin._host):
        device.counts.calls += 1
        return allocated(host)
    device.counts.views += 1
    return origin if host is origin._host else ndarray(host)


def compute(function, *inputs, out=None):
    with np.errstate(all="ignore"):  # a GPU warns of nothing
        if out is None:
            return computed(function(*map(operand, inputs)))
        device.counts.calls += 1
        function(*map(operand, inputs), out=host_array(out))
        return out


def matmul(a, b):
    a, b = host_array(a), host_array(b)
    if max(a.ndim, b.ndim) > 2:  # CuPy first copies the operands that are not in C order
        device.counts.calls += sum(not x.flags.c_contiguous for x in (a, b))
    elif device.compute_type == TF32 and a.dtype == b.dtype == np.float32:
        a, b = _ten_bits(a), _ten_bits(b)
    with np.errstate(all="ignore"):
        return computed(a @ b)


def _ten_bits(x):
    return ((x.view(np.uint32) + 0x1000) & 0xFFFFE000).view(np.float32)


def host_key(key, shape):
    """An index for NumPy, and whether it holds arrays. Those wrap around, as they do in CuPy."""
    parts = [_index_part(part) for part in (key if isinstance(key, tuple) else (key,))]
    spans = [_axes_taken(part) for part in parts]
    axis, has_arrays = 0, False
    for place, part in enumerate(parts):
        if isinstance(part, np.ndarray):
            has_arrays = True
            if part.dtype == bool:
                device.counts.waits += 1  # the result's size has to be known
            elif axis < len(shape):
                parts[place] = part % max(shape[axis], 1)
        axis += len(shape) - sum(spans) if part is ... else spans[place]
    if not any(part is ... for part in parts):
        parts.append(...)  # so that one entry is a view with no axes, and not a scalar
    return tuple(parts), has_arrays


def _index_part(part):
    if isinstance(part, list | np.ndarray):
        device.counts.calls += 1  # a hidden upload
        part = np.asarray(part)
    part = part._host if isinstance(part, ndarray) else part
    if isinstance(part, np.ndarray) and part.dtype.kind not in "biu":
        raise IndexError("arrays used as indices must be of integer or boolean type")
    return part


def _axes_taken(part):
    if isinstance(part, np.ndarray) and part.dtype == bool:
        return part.ndim
    return 0 if part is None or part is ... else 1


def require_keywords(name, options, allowed):
    if extra := set(options) - set(allowed.split()):
        raise TypeError(f"{name}() got an unexpected keyword argument {extra.pop()!r}")


def _takes_over(other):
    return getattr(other, "__array_ufunc__", True) is None


def _add_method(name, keywords, computes):
    def method(self, *arguments, **options):
        require_keywords(name, options, keywords)
        arguments = map(operand, arguments) if name == "clip" else arguments
        with np.errstate(all="ignore"):
            result = getattr(self._host, name)(*arguments, **options)
        return computed(result) if computes else view_or_copy(result, self)

    setattr(ndarray, name, method)


def _add_operator(name, ufunc, arithmetic):
    def forward(self, other):
        return NotImplemented if _takes_over(other) else compute(ufunc, self, other)

    setattr(ndarray, f"__{name}__", forward)
    if arithmetic:
        setattr(ndarray, f"__r{name}__", lambda self, other: compute(ufunc, other, self))
        setattr(ndarray, f"__i{name}__", lambda self, other: compute(ufunc, self, other, out=self))


for _name, _keywords in (COMPUTING_METHODS | VIEWING_METHODS).items():
    _add_method(_name, _keywords, computes=_name in COMPUTING_METHODS)
for _name, _ufunc in (OPERATORS | COMPARISONS).items():
    _add_operator(_name, _ufunc, arithmetic=_name in OPERATORS)
