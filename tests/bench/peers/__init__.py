"""Drivers of what users would pick instead. Each peer listens on loopback alone, and keeps its data in /var/tmp."""
