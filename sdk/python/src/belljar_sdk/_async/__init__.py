"""The client. generate.py makes `_sync` from `_async`, except for `runtime`."""
