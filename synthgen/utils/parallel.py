"""A thread pool for work that releases the GIL, such as file reads and image decoding."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import batched

THREAD_COUNT = min(os.process_cpu_count() or 1, 8)


def map_in_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], batch_size: int = 8
) -> Iterator[Result]:
    """Yield `function(item)` for each item, in order, computed by THREAD_COUNT threads.

    Each task takes `batch_size` items. Only about two tasks per thread run ahead of the consumer, which
    bounds the memory use.
    """
    pool = ThreadPoolExecutor(THREAD_COUNT)
    pending: deque[Future[list[Result]]] = deque()
    try:
        for batch in batched(items, batch_size, strict=False):
            pending.append(pool.submit(list, map(function, batch)))
            if len(pending) > 2 * THREAD_COUNT:
                yield from pending.popleft().result()
        for future in pending:
            yield from future.result()
    finally:
        pool.shutdown(cancel_futures=True)  # Otherwise Ctrl-C waits for the queued tasks.
