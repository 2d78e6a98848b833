"""`replay record`."""

import os
import re
import shlex
import sys
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import click

from relevo.console import say
from relevo_proxy.errors import UserError

if TYPE_CHECKING:
    from relevo.project import Project
    from relevo_proxy.keys import PublicKey
    from relevo_proxy.providers import Provider


@click.command()
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8787,
    show_default=True,
    help="0 picks a free one.",
)
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="Beyond loopback, set RELEVO_TOKEN or pass --no-token.",
)
@click.option("--no-token", is_flag=True, help="Let in anyone who can reach --host.")
@click.option(
    "--intercept", is_flag=True, help="Act as HTTPS_PROXY, for apps whose base URL cannot change."
)
@click.option(
    "--workers",
    type=click.IntRange(1, 256),
    default=1,
    show_default=True,
    help="Processes that share the port.",
)
@click.option(
    "--sample",
    type=click.FloatRange(0, 1, min_open=True),
    help="The share of conversations to record; all by default.",
)
@click.option(
    "--public-key",
    metavar="KEY",
    help="Seal to this key, from `replay key`; or set RELEVO_PUBLIC_KEY.",
)
def command(
    port: int,
    host: str,
    no_token: bool,
    intercept: bool,
    workers: int,
    sample: float | None,
    public_key: str | None,
) -> None:
    """Run the proxy that records your app's calls.

    It prints the base URLs to give your app, forwards each call unchanged, and stores it encrypted
    in .relevo/store. Stop it with Ctrl-C or SIGTERM: calls in flight finish first.

    \b
    Examples:
      replay record
      replay record --sample 0.1 --workers 4
      replay record --intercept
      RELEVO_TOKEN=... RELEVO_PUBLIC_KEY=... replay record --host 0.0.0.0
    """
    from msgspec.structs import replace

    from relevo.project import Project
    from relevo_proxy.network import sockets
    from relevo_proxy.recording.metrics import Metrics
    from relevo_proxy.server.service import Service
    from relevo_proxy.server.supervisor import supervise
    from relevo_proxy.server.upstream import Upstream

    project = Project.find()
    settings = project.config.record
    token = _token(host, no_token)
    if intercept and (workers > 1 or settings.tls_cert):
        raise UserError("--intercept works with neither --workers nor record.tls_cert. Drop one.")

    def path(name: str | None) -> Path | None:
        return project.root / Path(name).expanduser() if name else None

    ca_file = path(settings.ca_file)
    provider_tls = sockets.provider_tls(ca_file)
    certificate = path(settings.tls_cert)
    tls = sockets.listener_tls(certificate, path(settings.tls_key)) if certificate else None
    sock = sockets.listen(host, port)
    port = sock.getsockname()[1]
    providers = {**project.config.providers, **project.providers}
    upstreams = {name: Upstream(at.url, provider_tls, port) for name, at in providers.items()}

    shown_host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    address = f"[{shown_host}]:{port}" if ":" in shown_host else f"{shown_host}:{port}"
    origin = f"{'https' if tls else 'http'}://{address}"
    front = None
    if intercept:
        lines, authority = _intercept_lines(address, token)
        from relevo_proxy.server.intercept import InterceptListener

        front = partial(
            InterceptListener,
            upstreams=upstreams,
            token=token,
            authority=authority,
            ca_file=ca_file,
        )
    else:
        base = f"{origin}/_token/$RELEVO_TOKEN" if token else origin
        lines = _base_url_lines(base, providers, project.config.providers)

    metrics = Metrics(workers)
    service = Service(
        sock=sock,
        upstreams=upstreams,
        make_root=partial(project.state_folder, "store"),
        public=_public_key(project, public_key),
        settings=replace(settings, sample=sample or settings.sample),
        metrics=metrics,
        token=token,
        tls=tls,
        intercept=front,
    )
    say(f"Listening on {origin} and recording to {project.stores[0]}\nGive your app:")
    click.echo("\n".join(lines))
    if workers > 1:
        supervise(service, workers)
    else:
        service.run()
    health = metrics.health()
    say(f"Stopped: {health['recorded']:,} recorded, {health['dropped']:,} dropped.")


def _token(host: str, no_token: bool) -> str | None:
    from relevo_proxy.providers import is_loopback

    token = None if no_token else os.environ.get("RELEVO_TOKEN", "").strip() or None
    if token and not re.fullmatch(r"[\w.~-]{16,}", token, re.ASCII):
        raise UserError(
            "RELEVO_TOKEN must be at least 16 letters, digits, '-' or '_', as it goes in URLs. "
            "Make one with `openssl rand -hex 16`."
        )
    if not (token or no_token or is_loopback(host)):
        raise UserError(
            f"--host {host} lets other machines use this proxy and write to its store. Set "
            "RELEVO_TOKEN to a secret (`openssl rand -hex 16`), or pass --no-token if the "
            "network is private."
        )
    return token


def _public_key(project: "Project", option: str | None) -> "PublicKey | None":
    """The key to seal to. Without a usable one the proxy still forwards: apps depend on it."""
    from relevo_proxy.keys import PublicKey, find_key, load_key
    from relevo_proxy.store.writing import check_key

    given = {
        "--public-key": option,
        "RELEVO_PUBLIC_KEY": os.environ.get("RELEVO_PUBLIC_KEY"),
        "record.public_key in replay.toml": project.config.record.public_key,
    }
    try:
        public = next((PublicKey.parse(text, at) for at, text in given.items() if text), None)
        if public is None and (key := find_key()):
            public = key.public
        check_key(project.stores[0], public)
        return public or load_key(create=True).public
    except UserError as error:
        say(f"Not recording: {error}")
    except OSError as error:
        say(f"Not recording: {error.filename}: {error.strerror}. Mend it or set RELEVO_PUBLIC_KEY.")
    return None


def _base_url_lines(
    base: str, providers: Mapping[str, "Provider"], configured: Mapping[str, "Provider"]
) -> list[str]:
    from relevo_proxy.providers import BASE_URL_VARIABLES

    urls = {
        name: f"{base}/{name}{urlsplit(at.url).path.rstrip('/')}" for name, at in providers.items()
    }
    lines = [f"export {variable}={urls.pop(name)}" for name, variable in BASE_URL_VARIABLES.items()]
    lines += [f"# {name}: {urls.pop(name)}" for name in configured if name in urls]
    return [*lines, f"# Also under {base}/NAME, with their usual paths: {', '.join(urls)}"]


def _intercept_lines(address: str, token: str | None) -> tuple[list[str], Path]:
    from importlib.util import find_spec

    from relevo_proxy.keys import key_path

    if find_spec("mitmproxy") is None:
        python = "With Python 3.12 or later, install" if sys.version_info < (3, 12) else "Install"
        raise UserError(
            f"--intercept needs mitmproxy. {python} Relevo with its `intercept` extra: "
            'pip install ".[intercept]" in its checkout.'
        )
    from relevo_proxy.server.intercept import make_authority

    authority = key_path().parent / "intercept"
    alone, bundle = (shlex.quote(str(path)) for path in make_authority(authority))
    return [
        f"export HTTPS_PROXY=http://{'relevo:$RELEVO_TOKEN@' if token else ''}{address}",
        f"export SSL_CERT_FILE={bundle}",
        f"export REQUESTS_CA_BUNDLE={bundle}",
        f"export NODE_EXTRA_CA_CERTS={alone}",
        "export NODE_USE_ENV_PROXY=1",
    ], authority
