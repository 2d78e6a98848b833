"""The user corrects or complains about the last answer, in Spanish or English.

Support chat is full of complaints about parcels and apps, and of "no" as a plain reply. So a
pattern must point at the assistant or its answer: "that's wrong" counts, "the size is wrong" not.
"""

import re

from relevo_proxy.anonymize.letters import fold
from relevo_proxy.dialects.neutral import Request

# People object at the start of a turn. What follows is often pasted material.
_OPENING = 300
_QUOTED = re.compile(r'"[^"]*"|«[^»]*»|```.*?(?:```|$)', re.DOTALL)
_CLAUSE_END = re.compile(r"[^\w -]+")

_THAT = r"(?:thats|that is|that was|this is|those are|these are)"
_WORK = r"(?:answer|response|reply|code|script|query|summary|translation|solution|explanation)"
_ESO = r"(?:eso|esto|ese|esa|esos|esas)"
_OBRA = r"(?:respuesta|codigo|resumen|traduccion|solucion|explicacion|calculo)"

# Each is matched at the start of a word, in lower-case text without accents or apostrophes whose
# clauses end in " | ".
_ENGLISH = (
    rf"{_THAT} (?:\w+ )?(?:wrong|incorrect|false|useless|nonsense|irrelevant|outdated|unhelpful)",
    rf"(?:{_THAT} (?:still )?not|(?:that|this|it) isnt|(?<=\| )not) (?:quite |really |very )?"
    r"(?:what i|right|correct|true|accurate|helpful|helping|it \||the (?:one|right|correct))",
    rf"(?:{_THAT} not|that isnt) (?:my|mine)\b(?! fault| problem)",
    r"(?<=\| )(?:still |totally |completely )?(?:wrong|incorrect|false|useless)(?: again)? \|",
    r"(?:youre|you are|you were) (?:\w+ly )?(?:wrong|mistaken|useless|hallucinating|lying|"
    r"repeating|confusing|making (?:\w+ )?up|no help)",
    r"(?:youre not|you are not|you arent) (?:even )?"
    r"(?:listening|helping|reading|understanding|answering)",
    r"are you (?:even|stupid|dumb)",
    r"you (?:still )?(?:didnt|did not|dont|do not|havent|have not|never) (?:even )?"
    r"(?:answer|understand|understood|read|listen|follow|address|includ|get it)\w*",
    r"you(?:ve| have)? (?:just )?(?:misunderstood|misread|misspelled|ignored|forgot|forgotten|"
    r"missed|skipped|confused|mixed|left out|messed|made (?:\w+ up|a mistake|an error))",
    r"you keep (?:on )?(?:saying|repeating|giving|asking|telling|ignoring)",
    r"you(?:ve| have)? (?!sent|shipped|delivered|charged)\w+ (?:me )?the wrong",
    r"you got (?:\w+ ){1,3}wrong",
    r"i(?:ve| have)? (?:already|just) (?:told you|said|gave you|given you|explained)",
    r"i told you|(?:as|like) i (?:already said|asked)|how many times do i|for the \w+ time \| i",
    r"i (?:didnt|did not|never) (?:ask|say|said|mention)\w*",
    r"i (?:said|asked|meant)\b[^|]*(?:\| )?not",
    r"(?<=^\| )(?:(?:no+|nope) (?:\| )?)+(?:i (?:said|meant|asked)|not that|the other)",
    r"(?<=^\| )i meant",
    r"(?:that|this) (?:still )?(?:doesnt|does not|didnt|did not) (?:\w+ly )?"
    r"(?:help|answer|work(?! for)|make (?:any )?sense|add up|fix)",
    r"makes no sense|nothing to do with (?:my|what)|cant be (?:right|correct)",
    r"(?:still (?:doesnt|does not|not) work\w*|still (?:get\w*|see\w*) the same)",
    rf"your (?:\w+ )?{_WORK} (?:\w+ ){{0,2}}(?:wrong|incorrect|incomplete|invalid|not|isnt|doesnt|"
    r"didnt|fails|failed|throws|crashes|broke)",
    r"you (?:wrote|sent|gave|suggested)(?: me)? (?:doesnt|does not|didnt|fails|returns nothing|is "
    r"(?:wrong|broken))",
    r"(?:terrible|bad|wrong|useless|stupid|dumb|awful) (?:answer|response|reply|bot|assistant|ai)",
    r"why (?:are|did|do) you (?:keep|answer|reply|repeat|ignor)\w*",
    # Frameworks that send a rejected answer back speak as the user.
    r"(?<=^\| )(?:\d+ validation errors?|validation feedback)|fix the errors and try again",
    r"read (?:my \w+|what i \w+) again|stop (?:repeating|saying|apologi[sz]ing|asking)",
)
_SPANISH = (
    rf"(?:{_ESO} |(?<=\| ))(?:esta (?:\w+ )?mal|es (?:falso|incorrecto|mentira|erroneo))",
    r"(?<=\| )(?:incorrecto|falso|mentira|mal) \|",
    r"no (?:es|era|fue) (?:eso|verdad|cierto|correcto|asi \||lo que (?:yo )?(?:te|le|busco|"
    r"necesito|quiero|queria|pregunt\w+|dije))",
    rf"{_ESO} no (?:es|era|son) (?:mi|mis|el|la|lo que)\b(?! problema| culpa)",
    r"(?<!no )(?:te (?:equivocas|equivocaste|confundes|confundiste)|"
    r"(?:te has|se ha|te estas) (?:equivoca|confundi|lia)\w+|estas equivocad[oa])",
    r"has confundido|confundiste|te (?:lo )?(?:estas |has )?invent\w+",
    r"no (?:me |lo )?(?:has |estas )?(?:entiendes|entendiste|entendido|entendiendo|escuchas|"
    r"escuchando|ayudas|ayudando|respondiste|contestaste)",
    r"no (?:me )?has (?:respondido|contestado|leido|incluido)|no te enteras",
    r"(?:ya|que) te (?:lo |la )?(?:dije|he dicho|di|he dado)|te (?:lo )?repito|te acabo de d\w+",
    r"cuantas veces te",
    r"(?:yo )?no (?:te |le )?(?:dije|he dicho|pregunte|he preguntado)|no te (?:pedi|he pedido)",
    r"(?:te pedi|te he pedido|te pregunte|dije|he dicho)\b[^|]*(?:\| |y )no",
    r"(?<=^\| )(?:(?:que )?no+ (?:\| )?)+"
    r"(?:me refer\w+|me refiero|dije|te \w+[ei]\b|(?:el|la) otr[oa])",
    r"(?<=^\| )me referia",
    rf"{_ESO} no (?:me )?(?:ayuda|sirve|responde|funciona|resuelve|cuadra|contesta)",
    r"no (?:me )?sirves|no me (?:sirve|ayuda) de nada",
    r"no tiene (?:ningun )?sentido|nada que ver con (?:mi|lo que)",
    r"sigue (?:sin funcionar|dando (?:el mismo )?error|estando mal)",
    rf"(?:tu|la|el) {_OBRA} (?:esta (?:mal|fatal|incomplet\w)|es (?:incorrect|errone)\w)",
    rf"tu {_OBRA} (?:no|da error|falla)",
    r"que me (?:diste|pasaste|has dado|has pasado|dijiste) (?:no|esta mal|es incorrect\w|da error)",
    r"me (?:diste|has dado|pasaste) (?:\w+ ){1,5}(?:equivocad|incorrect|errone)\w+",
    r"(?:has \w+|\w+[ai]ste) mal|te (?:falto|ha faltado|olvidaste|has olvidado|saltaste)",
    r"se te (?:olvido|ha olvidado)|(?:dices|repites|respondes|contestas) (?:siempre )?lo mismo",
    r"(?:pesima|mala) respuesta|(?:bot|asistente|eres) (?:mas |un |tan )?(?:inutil|tonto|estupido)",
    r"por ?que me (?:contestas|respondes|hablas)|lee (?:bien|otra vez|de nuevo)",
)
_OBJECTION = re.compile(rf"(?<= )(?:{'|'.join((*_ENGLISH, *_SPANISH))})(?!\w)")
# A clause that supposes, and a turn that apologizes for the user's own slip, object to nothing.
_SUPPOSED = re.compile(r"(?<= )(?:if|in case|por si|y si|si (?=no|eso))[^|]*")
_OWN_SLIP = re.compile(
    r"\| (?:oops|my (?:bad|mistake)|error mio|me (?:equivoque|confundi)|"
    r"(?:sorry|perdon\w*|disculp\w+) (?:\| )?(?:i meant|me referia|queria decir))"
)


def is_correction(text: str) -> bool:
    opening = _QUOTED.sub(" ", fold(text[:_OPENING])).replace("'", "")
    plain = _CLAUSE_END.sub(" | ", opening)
    spaced = " ".join(["|", *plain.strip("| ").split(), "|"])
    return not _OWN_SLIP.match(spaced) and bool(_OBJECTION.search(_SUPPOSED.sub("", spaced)))


def correction(request: Request) -> bool:
    for message in reversed(request.messages):
        if message.role == "assistant":
            break
        if message.role == "user" and is_correction(message.text):
            return True
    return False
