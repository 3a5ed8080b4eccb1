# Written by generate.py. Change what it reads, and run it again.
"""The client. generate.py makes `_sync` from `_async`, except for `runtime`."""
