"""Registrations with other libraries. Each is made once the program itself has imported that library."""

import sys

from oxarray.interop.following import Follower

# Dask's `dask.sizeof` entry point would not do: every `import dask` loads it, and so would import oxarray.
_FOLLOWERS = {
    "dask": "oxarray.interop.dask_chunks",
    "dask.array": "oxarray.interop.dask_array",
    "distributed": "oxarray.interop.dask_transport",
    "einops": "oxarray.interop.einops_backend",
}


def follow_imports() -> None:
    """Register with the libraries that are loaded now, and with the others when they are."""
    follower = Follower(_FOLLOWERS)
    sys.meta_path.insert(0, follower)
    follower.catch_up()
