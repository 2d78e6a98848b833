"""Where the heavy batches run: in this process, or on an existing Dask cluster.

Anonymizing and embedding submit module-level functions that keep their model loaded per process.
They are handed text and return spans or vectors, so the key never leaves this machine.
"""

from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from urllib.parse import urlsplit

from relevo_proxy.errors import UserError
from relevo_proxy.providers import is_loopback


@contextmanager
def workers(cluster: str | None = None) -> Iterator[Executor]:
    if cluster is None:
        # One batch at a time: the models already spread each batch over the cores.
        with ThreadPoolExecutor(1) as local:
            yield local
        return
    _require_private(cluster, "the scheduler")
    try:
        from distributed import Client
    except ImportError:
        raise UserError(
            "--cluster needs Dask. In Relevo's folder, run: pip install '.[cluster]'"
        ) from None
    try:
        client = Client(cluster, set_as_default=False)
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        raise UserError(
            f"No Dask scheduler could be reached at {cluster} ({error}). Check the address and, "
            "for tls://, the certificates in Dask's distributed.comm.tls settings."
        ) from None
    with client:
        addresses = client.nthreads()
        if not addresses:
            raise UserError(
                f"The cluster at {cluster} has no workers. Start one with `dask worker`."
            )
        for address in addresses:
            _require_private(address, "a worker")
        yield client.get_executor(pure=False)


def _require_private(address: str, who: str) -> None:
    url = urlsplit(address if "://" in address else f"tcp://{address}")
    if url.scheme != "tls" and not is_loopback(url.hostname or ""):
        raise UserError(
            f"Raw text would reach {who} at {address} unencrypted. "
            "Start the cluster with TLS and give its tls:// address."
        )
