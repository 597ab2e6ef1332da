"""Tells whether a write is sure not to wait."""

import os
import select
import stat


class PipeRoom:
    """Of a pipe or a socket. A disk can stall however ready it says that it is, so a file never has any.

    O_NONBLOCK would do without the look, but would affect all who share the descriptor.
    """

    def __init__(self, descriptor: int) -> None:
        self._poll = select.poll()
        if stat.S_IFMT(os.fstat(descriptor).st_mode) in (stat.S_IFIFO, stat.S_IFSOCK):
            self._poll.register(descriptor, select.POLLOUT)
        self._ready = [(descriptor, select.POLLOUT)]

    def takes(self, size: int) -> bool:
        """A pipe that is ready takes PIPE_BUF bytes without waiting."""
        return size <= select.PIPE_BUF and self._poll.poll(0) == self._ready
