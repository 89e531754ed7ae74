"""Drivers of what users would pick instead. Each peer listens on loopback alone, and keeps its data in /var/tmp.

`scripts/install-packages bench` installs what they need from Debian. Python peers come from PyPI, into build/peers.
"""
