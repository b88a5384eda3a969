"""Calls a function in another process, through a socket that only the two of them hold."""

import pickle
import socket
from collections.abc import Callable
from contextlib import closing, suppress
from enum import IntEnum
from typing import Any

from gatejax.kernels.notices import say_compiling

_BUFFER = 1 << 22  # So that a message seldom waits for room.


class ChannelClosed(Exception):
    """The process at the other end of a channel has gone."""


class _Reply(IntEnum):
    RESULT = 0
    ERROR = 1
    COMPILING = 2  # The real reply is still to come.


class Channel:
    """One end of a socket. One end makes one `call` at a time, and the other will `serve` them."""

    def __init__(self, end: socket.socket) -> None:
        with end:  # The file keeps it open.
            end.setblocking(True)
            end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _BUFFER)
            self._file = end.makefile("rwb")

    def call(self, argument: object) -> Any:
        """Returns the result of the other end's function, or raises its exception."""
        self._send(argument)
        kind, content = self._receive()
        while kind == _Reply.COMPILING:
            say_compiling()
            kind, content = self._receive()
        if kind == _Reply.ERROR:
            raise content
        return content

    def serve(self, function: Callable[[Any], Any]) -> None:
        """Answers calls with a function until the other end has gone."""
        with closing(self), suppress(ChannelClosed):
            while True:
                argument = self._receive()
                try:
                    reply = _Reply.RESULT, function(argument)
                except Exception as error:
                    reply = _Reply.ERROR, error
                self._send(reply)

    def say_compiling(self) -> None:
        """Tells the caller, who is waiting for a reply, that a kernel is being compiled."""
        self._send((_Reply.COMPILING, None))

    def close(self) -> None:
        """Closes this end."""
        with suppress(OSError):
            self._file.close()

    def _send(self, message: object) -> None:
        try:
            pickle.dump(message, self._file, pickle.HIGHEST_PROTOCOL)
            self._file.flush()
        except OSError as error:
            raise ChannelClosed from error

    def _receive(self) -> Any:
        try:
            return pickle.load(self._file)
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            raise ChannelClosed from error
