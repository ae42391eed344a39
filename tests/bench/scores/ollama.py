"""The few things that are asked of the real server directly, and not through treadle."""

import json

import httpx

from tests.bench.scores.runs import WINDOW, CannotMeasure

PATIENCE = 600


def request(host, path, body=None, seconds=PATIENCE):
    """The JSON objects of the server's answer, one to a line. Too long a wait raises `httpx.ReadTimeout`."""
    try:
        if body is None:
            response = httpx.get(host + path, timeout=seconds, trust_env=False)
        else:
            response = httpx.post(host + path, json=body, timeout=seconds, trust_env=False)
        parts = [json.loads(line) for line in response.content.splitlines()]
    except httpx.ReadTimeout:
        raise
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        raise CannotMeasure(f"No Ollama answers at {host} ({error}). Start it, or correct --host.") from None
    for part in parts:
        if "error" in part:
            raise CannotMeasure(f"Ollama at {host} says: {part['error']}")
    return parts


def chat(host, body, seconds=PATIENCE):
    """The text of the reply. The body gets treadle's own settings, since others would load the model anew."""
    options = {"num_ctx": WINDOW} | body.get("options", {})
    parts = request(host, "/api/chat", body | {"options": options, "truncate": False, "shift": False}, seconds)
    return "".join(part["message"].get("content", "") for part in parts)


def version(host):
    return request(host, "/api/version")[0]["version"]


def describe(host, model):
    """Such as "smollm3 (3.1B, Q4_K_M) on Ollama 0.24.0"."""
    details = request(host, "/api/show", {"model": model})[0].get("details", {})
    facts = [details[name] for name in ("parameter_size", "quantization_level") if details.get(name)]
    if facts:
        return f"{model} ({', '.join(facts)}) on Ollama {version(host)}"
    return f"{model} on Ollama {version(host)}"


def load(host, model):
    """Have the model in memory, so that the first case does not pay for that."""
    chat(host, {"model": model, "messages": []})
