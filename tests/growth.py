"""How a function's cost grows with its input. It compares two sizes, so the machine's speed does not matter."""

import gc
import time

_FACTOR = 16
_NOISE = 0.05  # Seconds.


def assert_linear(work, size):
    """Sixteen times the input may take four times longer than it should. Quadratic time would take sixteen."""

    def cpu_time(own_size):
        gc.disable()  # A full collection costs as much as all that earlier tests have loaded.
        try:
            start = time.thread_time()
            work(own_size)
            return time.thread_time() - start
        finally:
            gc.enable()

    work(size // _FACTOR + 1)  # Tables and patterns are built at their first use.
    small, large = cpu_time(size // _FACTOR), cpu_time(size)
    assert large < 4 * _FACTOR * small + _NOISE, f"{small:.4f} s, and {large:.4f} s for {_FACTOR} times the input"
