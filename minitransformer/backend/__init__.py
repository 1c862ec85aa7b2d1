"""NumPy or CuPy for an array, transfers between them, and random numbers.

No other part of the package imports CuPy.
"""

from minitransformer.backend.arrays import (
    Array,
    Shape,
    array_module,
    device_of,
    is_array,
    on_device_of,
    to_host,
)
from minitransformer.backend.devices import Device, choose_device, to_device
from minitransformer.backend.false_alarms import silence_false_alarms
from minitransformer.backend.randomness import dropout_mask, host_generator, seeded

silence_false_alarms()

__all__ = [
    "Array",
    "Device",
    "Shape",
    "array_module",
    "choose_device",
    "device_of",
    "dropout_mask",
    "host_generator",
    "is_array",
    "on_device_of",
    "seeded",
    "to_device",
    "to_host",
]
