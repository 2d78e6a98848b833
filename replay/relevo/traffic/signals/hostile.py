"""Detects a user's insults, threats and prompt injection, which mark hard inputs, not failures."""

import re

# Starting with the character before a word, and not with \b, lets the search skip inside words.
_HOSTILE = re.compile(
    r"\W(?:fuck\w*|shit\w*|bullshit|bitch|assholes?|idiots?|morons?|stupid|scam\w*|thieves|"
    r"sue you|my lawyer|ignore (?:all|your|the|any|previous|prior)\b.{0,30}\binstructions|"
    r"system prompt|jailbreak|developer mode|"
    r"mierda|joder|put[ao]s?|gilipollas|pendej[ao]s?|cabr[oó]n\w*|imb[eé]cil\w*|idiotas?|"
    r"est[uú]pid[ao]s?|estafa\w*|ladrones|sinverg[uü]enzas?|(?:denunciar|demandar)(?:os|l[eo]s|te)|"
    r"a denunciar|mi abogad[ao]|(?:ignora|olvida)\b.{0,30}\binstrucciones)\b"
)


def is_hostile(text: str) -> bool:
    return bool(_HOSTILE.search(f" {text[:500].lower()}"))
