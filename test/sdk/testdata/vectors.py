"""Computes the test vectors from their inputs, following docs/ticket-format.md, and prints how many agree."""

import base64
import hmac
import json
import struct
import sys

MAGIC = bytes.fromhex("f752454c41595401")


def mac(secret, data):
    return hmac.digest(secret, data, "sha256")[:16]


def sign(key, v, expires):
    server, player = v["server"].encode(), v["player"].encode()
    body = struct.pack(">BII", 1, v["issued"], expires) + bytes([len(server)]) + server + bytes([len(player)]) + player
    digest = hmac.digest(key.encode(), body, "sha256")
    return body, digest[:16], digest[16:]


def text(parts):
    return base64.urlsafe_b64encode(b"".join(parts)).decode().rstrip("=")


def compute(v):
    body, tag, secret = ticket = sign(v["key"], v, v["expires"])
    _, new_tag, new_secret = renewed = sign(v["renewal_key"], v, v["renewed_expires"])
    nonce, cookie = int(v["nonce"], 16), bytes.fromhex(v["cookie"])

    def seal(message, hello=b""):
        return message + mac(secret, message + hello[-16:])

    first = seal(MAGIC + struct.pack(">BBQ", 1, v["channel"], nonce) + bytes(24) + body + tag)
    second = seal(MAGIC + struct.pack(">BBQ", 1, v["channel"], (nonce + 1) % 2**64) + cookie + body + tag)
    masked = bytes(a ^ b for a, b in zip(new_secret, mac(secret, b"\x04" + new_tag)))
    return {
        "body": body.hex(),
        "tag": tag.hex(),
        "secret": secret.hex(),
        "ticket": text(ticket),
        "first_hello": first.hex(),
        "challenge": seal(MAGIC + b"\x02" + cookie, first).hex(),
        "second_hello": second.hex(),
        "welcome": seal(MAGIC + struct.pack(">BI", 3, v["renewed_expires"]) + new_tag + masked, second).hex(),
        "renewed_ticket": text(renewed),
    }


with open(sys.argv[1], encoding="utf-8") as f:
    vectors = json.load(f)
for v in vectors["exchanges"]:
    for field, value in compute(v).items():
        if v[field] != value:
            sys.exit(f"{v['name']}: {field} is {value}, and not {v[field]}")
for v in vectors["namespace_keys"]:
    if hmac.digest(v["key"].encode(), v["namespace"].encode(), "sha256").hex() != v["namespace_key"]:
        sys.exit(f"the key of {v['namespace']} differs")
print(len(vectors["exchanges"]) + len(vectors["namespace_keys"]))
