"""The C library's memory allocator, tuned for a loop that needs the same blocks at every step."""

import ctypes
import platform

# From glibc's malloc.h.
_M_TRIM_THRESHOLD = -1
_M_MMAP_MAX = -4


def keep_large_blocks() -> None:
    """Have glibc reuse large blocks. Other C libraries are left alone.

    By default it returns each to the system, which must then fault in and clear every page again.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, -1)
