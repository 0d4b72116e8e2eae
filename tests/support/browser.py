"""Chromium's flags, with which it sends nothing of its own to the network."""

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]
