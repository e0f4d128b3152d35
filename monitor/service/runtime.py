"""Process-wide settings that suit a worker."""

import gc

import numpy as np
from threadpoolctl import threadpool_limits


def tune() -> None:
    """Call once the numerical libraries are imported."""
    # Blocks are too small for BLAS threads to help, and idle ones spin. Scale out with workers.
    threadpool_limits(1)
    # A block is tens of thousands of short-lived objects with no cycles. By default the collector
    # would walk them, and every imported module, many times over.
    gc.freeze()
    gc.set_threshold(100_000, 10, 10)
    # Once it has freed an allocation this large, glibc reuses the memory of a block's arrays.
    # Otherwise it hands their pages back after each block, and faults them in again.
    np.empty(30 << 20, dtype=np.uint8)
