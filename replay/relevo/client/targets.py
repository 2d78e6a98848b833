"""From a model's name to the one host that serves it, and the one key that may go there."""

import difflib
import os
import re
from urllib.parse import urlsplit

from msgspec import Struct

from relevo.project import Project
from relevo_proxy.errors import UserError
from relevo_proxy.providers import BASE_URL_VARIABLES, Provider, is_loopback, provider_for


class Target(Struct, frozen=True):
    provider_name: str
    provider: Provider
    model: str

    def __hash__(self) -> int:
        return hash(self.name)

    @property
    def name(self) -> str:
        return f"{self.provider_name}:{self.model}"

    @property
    def host(self) -> str:
        """With its port, and without any password that the URL holds."""
        return urlsplit(self.provider.url).netloc.rpartition("@")[2]

    @property
    def local(self) -> bool:
        return is_loopback(urlsplit(self.provider.url).hostname or "")


def resolve(project: Project, name: str, recorded_on: str | None = None) -> Target:
    """`provider:model`, or a bare name: its known provider, else the one that recorded the case."""
    name = name.strip()
    prefix, colon, rest = name.partition(":")
    # Fine-tuned OpenAI models are named `ft:BASE:ORG::ID`.
    if colon and prefix != "ft":
        return target_on(project, prefix, rest.strip())
    provider = provider_for(name) or recorded_on
    if provider is None:
        example = next(iter(project.config.providers), "openai")
        raise UserError(
            f"No provider is known to serve the model {name!r}. Name one, as in {example}:{name}. "
            f"The providers are {', '.join(project.providers)}."
        )
    return target_on(project, provider, name)


def target_on(project: Project, provider: str, model: str) -> Target:
    providers = project.providers
    known = provider if provider in providers else provider.lower()
    if known not in providers:
        close = difflib.get_close_matches(known, providers, 1)
        hint = f"Did you mean {close[0]}:{model}?" if close else f"Use {', '.join(providers)}."
        if not close and (own := next(iter(project.config.providers), None)):
            hint += f" If the colon is part of the name, write {own}:{provider}:{model}."
        raise UserError(
            f"There is no provider {provider!r}, for the model {model!r}. {hint} To add a "
            f"provider, give its url under [providers.{provider}] in replay.toml."
        )
    if not model:
        raise UserError(f"The model's name is missing. Write it as {known}:MODEL.")
    return Target(known, providers[known], model)


def api_key(project: Project, target: Target) -> str | None:
    variable = target.provider.key_env
    if variable is None:
        return None
    key = os.environ.get(variable, "").strip()
    if not key:
        raise UserError(f"{target.name} needs an API key. Set it with: export {variable}=...")
    if not (key.isascii() and key.isprintable()):
        raise UserError(f"{variable} holds a character that no API key has. Set it again.")
    if urlsplit(target.provider.url).username is not None:
        raise UserError(
            f"[providers.{target.provider_name}] in replay.toml has both key_env and a login in "
            "its url. Remove one."
        )
    _refuse_another_hosts_key(project, target)
    return key


def _refuse_another_hosts_key(project: Project, target: Target) -> None:
    """Where an SDK is pointed at a gateway, the key beside it is the gateway's."""
    name = target.provider_name
    variable = BASE_URL_VARIABLES.get(name, "")
    if name in project.config.providers or not os.environ.get(variable):
        return
    elsewhere = urlsplit(os.environ[variable])
    # The recorder forwards to this very provider, so the key is its own. The replay goes direct.
    recorder = re.fullmatch(rf"(/_token/[^/]*)?/{name}(/v1|/v1beta)?/?", elsewhere.path)
    has_port = re.search(r":\d+$", elsewhere.netloc)
    if elsewhere.hostname == target.host or (recorder and (recorder[1] or has_port)):
        return
    raise UserError(
        f"{variable} points at {elsewhere.hostname or 'another host'}, so "
        f"{target.provider.key_env} may be that host's key, and it was not sent to {target.host}. "
        f"Unset {variable}, or give the url, dialect and key_env that you mean under "
        f"[providers.{name}] in replay.toml."
    )
