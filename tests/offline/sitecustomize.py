"""Refuses every connection that leaves this machine. On PYTHONPATH, it guards the tests' subprocesses too."""

import ipaddress
import os
import sys


def _is_local(host):
    if host in (None, "", b"", "localhost", b"localhost", os.uname().nodename):
        return True
    try:
        address = ipaddress.ip_address(host.decode() if isinstance(host, bytes) else host)
    except ValueError:
        return False
    return address.is_loopback or address.is_unspecified


def _refuse_remote(event, args):
    if event == "socket.getaddrinfo":
        host = args[0]
    elif event == "socket.connect" and isinstance(args[1], tuple):
        host = args[1][0]
    else:
        return
    if not _is_local(host) and not os.environ.get("TESTS_MAY_DOWNLOAD_MODELS"):
        raise ConnectionRefusedError(f"The tests may not connect to {host}")


sys.addaudithook(_refuse_remote)
