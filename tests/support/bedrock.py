"""AWS's side of Bedrock: event streams, the parameter validator, and a mock that checks signatures.

Nothing here uses Relevo's dialects.
"""

import base64
import hashlib
import hmac
import json
import re
import struct
import zlib
from functools import cache
from urllib.parse import quote

from support.wire import events_in, sample

ACCESS_KEY = "AKIAMADEUP0000000001"
SECRET_KEY = "made/up+secret/0123456789abcdefghijklmno"
SESSION_TOKEN = "MadeUpSession//token+0123456789abcdefghij/klmnopqrstuv=="
API_KEY = "ABSKmadeUpBedrockKey0123456789=="
REGION = "eu-west-3"
EVENT_STREAM = "application/vnd.amazon.eventstream"


def aws_environment(folder):
    """Return variables that give botocore made-up credentials, and nowhere else to look."""
    return {
        "AWS_ACCESS_KEY_ID": ACCESS_KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        "AWS_SESSION_TOKEN": SESSION_TOKEN,
        "AWS_REGION": REGION,
        "AWS_DEFAULT_REGION": REGION,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": str(folder / "no-config"),
        "AWS_SHARED_CREDENTIALS_FILE": str(folder / "no-credentials"),
        "BOTO_CONFIG": str(folder / "no-boto-config"),
    }


def frame(payload, **headers):
    head = b""
    for name, value in headers.items():
        name = f":{name.replace('_', '-')}".encode()
        head += struct.pack(">B", len(name)) + name + struct.pack(">BH", 7, len(value))
        head += value.encode()
    body = json.dumps(payload, separators=(",", ":"), ensure_ascii=False).encode()
    prelude = struct.pack(">II", 16 + len(head) + len(body), len(head))
    data = prelude + struct.pack(">I", zlib.crc32(prelude)) + head + body
    return data + struct.pack(">I", zlib.crc32(data))


def event(kind, payload):
    return frame(payload, event_type=kind, content_type="application/json", message_type="event")


def chunk(inner):
    text = json.dumps(inner, separators=(",", ":")).encode()
    return event("chunk", {"bytes": base64.b64encode(text).decode()})


def sample_frames(action):
    """Return the sample reply's frames for `converse-stream` or `invoke-with-response-stream`."""
    if action == "converse-stream":
        events = events_in(sample("bedrock-converse", "reply.sse").decode())
        return [event(*pair) for one in events for pair in one.items()]
    return [chunk(one) for one in events_in(sample("anthropic", "reply.sse").decode())]


@cache
def operation(name):
    from botocore.loaders import Loader
    from botocore.model import ServiceModel

    description = Loader().load_service_model("bedrock-runtime", "service-2")
    return ServiceModel(description).operation_model(name)


def converse_faults(body):
    """Return what botocore's validator finds wrong, and the broken limits that it leaves to AWS."""
    from botocore.validate import ParamValidator

    shape = operation("Converse").input_shape
    errors = ParamValidator().validate({"modelId": "m", **body}, shape)
    return errors.generate_report() or "".join(_broken_limits(body, shape))


def _broken_limits(value, shape):
    if shape.type_name == "structure" and not shape.is_document_type:
        for name, member in value.items():
            yield from _broken_limits(member, shape.members[name])
    elif shape.type_name == "list":
        for item in value:
            yield from _broken_limits(item, shape.member)
    elif shape.type_name != "structure":
        limits = shape.metadata
        size = value if isinstance(value, int | float) else len(value)
        fits = not isinstance(value, str) or re.fullmatch(limits.get("pattern", "(?s).*"), value)
        if not fits or size > limits.get("max", size) or value not in limits.get("enum", [value]):
            yield shape.name


def is_authorized(call):
    """Check a bearer key or a SigV4 signature, as AWS's specification describes it."""
    given = call.headers["Authorization"] or ""
    if given.startswith("Bearer "):
        return given == f"Bearer {API_KEY}"
    found = re.fullmatch(r"\S+ Credential=(\w+)/(\S+), SignedHeaders=(\S+), Signature=(\w+)", given)
    if not found or call.headers["X-Amz-Security-Token"] != SESSION_TOKEN:
        return False
    key_id, scope, names, signature = found.groups()
    values = {name: " ".join((call.headers[name] or "").split()) for name in names.split(";")}
    request = [
        call.command,
        quote(call.path, safe="/~"),
        "",
        "".join(f"{name}:{value}\n" for name, value in values.items()),
        names,
        hashlib.sha256(call.read()).hexdigest(),
    ]
    digest = hashlib.sha256("\n".join(request).encode()).hexdigest()
    key = f"AWS4{SECRET_KEY}".encode()
    for step in scope.split("/"):
        key = hmac.digest(key, step.encode(), "sha256")
    text = f"AWS4-HMAC-SHA256\n{call.headers['X-Amz-Date']}\n{scope}\n{digest}"
    return (
        (key_id, scope.split("/")[1:3]) == (ACCESS_KEY, [REGION, "bedrock"])
        and "host" in values
        and signature == hmac.digest(key, text.encode(), "sha256").hex()
    )


def serve_bedrock(call):
    """Answer a `support.recording.Served` with the sample reply, if it is authorized and valid."""
    body = json.loads(call.read())
    action = call.path.rpartition("/")[2]
    if not is_authorized(call):
        # AWS's real message also quotes the request's headers.
        message = f"The request signature we calculated does not match: {call.headers.items()}"
        refusal = {"x-amzn-errortype": "InvalidSignatureException"}
        call.reply(json.dumps({"message": message}).encode(), 403, refusal)
    elif action.startswith("converse") and (faults := converse_faults(body)):
        call.reply(json.dumps({"message": faults}).encode(), 400)
    elif action.startswith("invoke") and ("model" in body or "anthropic_version" not in body):
        call.reply(b'{"message": "Malformed input request"}', 400)
    elif action.endswith("stream"):
        call.stream(*sample_frames(action), headers={"Content-Type": EVENT_STREAM})
    else:
        call.reply(
            sample("bedrock-converse" if action == "converse" else "anthropic", "reply.json")
        )
