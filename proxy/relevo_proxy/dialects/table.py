"""Every dialect, by name."""

from collections.abc import Mapping
from types import MappingProxyType

from relevo_proxy.dialects import anthropic, bedrock, chat, gemini, interactions, ollama, responses
from relevo_proxy.dialects.dialect import Dialect
from relevo_proxy.providers import DialectName

DIALECTS: Mapping[DialectName, Dialect] = MappingProxyType(
    {
        module.DIALECT.name: module.DIALECT
        for module in (chat, responses, anthropic, gemini, interactions, bedrock, ollama)
    }
)
