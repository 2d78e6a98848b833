"""The allowlist of words that may be shown from a prompt. It holds no common personal name.

Unlike a detector, an allowlist cannot miss a name, and it needs no model.
"""

import re
from collections.abc import Mapping
from types import MappingProxyType

_TASKS = {
    "classify": r"classif\w+|clasif\w+|categori[sz]\w+|label|etiqueta|triage",
    "summarize": r"summar\w+|resum(?:e|en|ir|es)",
    "translate": r"translat\w+|tradu[cz]\w+",
    "extract": r"extract\w*|extrae\w*|parse",
    "route": r"route|router|enruta\w*",
    "moderate": r"moderat\w+|modera\w*",
    "grade": r"grade|grader|evaluat\w+|eval[uú]a\w*|score|rate|judge|punt[uú]a",
    "review": r"review|reviewer|revisa|proofread|corrige|analy[sz]e|analiza",
    "write": r"(?:re)?write|writer|draft|generate|rephrase|(?:re)?escribe|redacta\w*|genera",
    "recommend": r"recommend\w*|recomiend\w+",
    "support": r"support|soporte|atenci[oó]n",
}
_TASK = re.compile("|".join(rf"\b(?P<{name}>{words})\b" for name, words in _TASKS.items()), re.I)

_TOPICS = {
    "agent": "agent agente",
    "assistant": "assistant asistente",
    "airline": "airline aerolínea flight flights vuelo vuelos",
    "article": "article articles artículo news noticias",
    "bank": "bank banking banco",
    "billing": "billing invoice invoices factura facturas facturación",
    "booking": "booking bookings reservation reservations reserva reservas",
    "code": "code coding código programmer",
    "document": "document documents documento documentos",
    "email": "email emails correo correos",
    "health": "medical clinical health médico salud",
    "intent": "intent intención",
    "legal": "legal contract contracts contrato",
    "order": "order orders pedido pedidos",
    "product": "product products producto productos",
    "question": "question questions pregunta preguntas",
    "returns": "returns refund refunds devolución devoluciones",
    "sales": "sales ventas marketing",
    "search": "search búsqueda",
    "sentiment": "sentiment sentimiento",
    "shipping": "shipping delivery envío envíos",
    "shop": "shop store retail tienda",
    "sql": "sql database",
    "ticket": "ticket tickets incidencia incidencias",
    "title": "title titles título",
    "travel": "travel hotel viaje viajes",
    "tutor": "tutor teacher profesor math",
    "weather": "weather clima",
}
TOPICS: Mapping[str, str] = MappingProxyType(
    {word: topic for topic, words in _TOPICS.items() for word in words.split()}
)

_COMMON = """
a about above accurate after all always an analyst and answer answers any are as ask asked assist
at available based be before below brief briefly but by call can categories category chat check
clear clearly company concise concisely content context conversation current customer customers
data date details do does each english exactly expert explain few fields find first follow
following for format friendly from get give given has have help helpful helping helps here how if
in information input instructions into is it its job json keep knowledge language line list look
make message messages more must name need never no not of on one online only or other our output
people please policy polite politely professional prompt provide provided query reply request
requests respond response result return role rules sentence sentences service short should
spanish step system task team tell text than that the their them then these they this three time
to today tone tool tools two up use useful user users using valid very we what when where which
who with word words work you your
al amable atiende atiendes ayuda ayudar ayudas breve brevemente cada categoría categorías claro
cliente clientes como con contesta contexto conversación cuando datos de debes del devuelve dos el
empresa en eres es español esta este esto experto fecha formato frase frases herramientas hoy
idioma información inglés la las línea lo los mensaje mensajes no nunca o palabra palabras para
política por que responde responder respuesta se según servicio si siempre siguiente siguientes sin
sobre solo su sus tarea texto tono tres tu tus un una uno usa usuario usuarios útil y
"""
_SAFE = frozenset((*_COMMON.split(), *TOPICS))


def task_in(text: str) -> str | None:
    """Return the first task that the text names, such as "classify", or None."""
    found = _TASK.search(text)
    return found.lastgroup if found else None


def is_safe(word: str) -> bool:
    return word.lower() in _SAFE or (word.isalpha() and bool(_TASK.fullmatch(word)))
