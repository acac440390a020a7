"""Let NumPy's temporary arrays reuse their memory."""

from functools import cache

import numpy as np

# Just below the largest block that still moves glibc's thresholds, which is 32 MiB. See mallopt(3).
_BLOCK_BYTES = 30_000_000


@cache
def reuse_freed_memory() -> None:
    """Free one large block that was never touched.

    glibc hands freed memory back to the system once it exceeds twice the largest block freed so far. Each
    temporary array then starts on fresh pages, whose faults take a tenth of a long line's time.
    """
    np.empty(_BLOCK_BYTES, np.uint8)
