"""Answers GgmlPeer's requests until it goes."""

import contextlib
import sys
from multiprocessing.connection import Connection
from pathlib import Path

from benchmarks.peers.ggml.library import Backend

descriptor, libraries, device_name = sys.argv[1:]
backend = Backend(Path(libraries), device_name)
with Connection(int(descriptor)) as connection, contextlib.suppress(EOFError):
    while True:
        function, arguments = connection.recv()
        try:
            connection.send(function(backend, *arguments))
        except Exception as error:
            connection.send(error)
