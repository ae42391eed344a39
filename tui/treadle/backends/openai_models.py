"""What an OpenAI-compatible server says of its models.

The standard listing holds little more than their names. llama.cpp, LM Studio and Ollama each tell more on a route of
their own. Each has a reader here, which turns that page into facts under common keys, by the model's id.
"""

import re
from contextlib import suppress
from typing import Any
from urllib.parse import urlencode

from treadle.backends.openai_client import OpenAIClient
from treadle.backends.quirks import server_make
from treadle.backends.retries import Refused
from treadle.backends.wire import figure
from treadle.errors import TreadleError
from treadle.messages import Model

_MULTIPLES = {"M": 1e6, "B": 1e9, "T": 1e12}
_MLX_LM_KEYS = {"id", "object", "created"}
_LEVELS_IN_TEMPLATE = re.compile(r"reasoning_effort\s+not\s+in\s*[(\[]([^)\]]{1,200})")
"""Where a chat template refuses all but some levels: `reasoning_effort not in ('xhigh', 'medium', 'low')`."""


async def list_entries(client: OpenAIClient, url: str) -> list[dict[str, Any]]:
    """The entries of the standard listing. A server that keeps it from us has none."""
    try:
        listing = await client.get(f"{url}/models")
        if not isinstance(listing, list):
            listing = listing["data"] or []
        entries = [entry | {"id": str(entry["id"])} for entry in listing]
    except Refused as refusal:
        if refusal.status in (403, 404, 405):
            return []
        raise
    except (KeyError, TypeError):
        raise client.not_compatible() from None
    is_pythons_own_server = client.server_header.startswith("BaseHTTP/")
    if is_pythons_own_server and entries and all(entry.keys() == _MLX_LM_KEYS for entry in entries):
        return _mlx_lm(entries)
    return entries


async def with_own_facts(client: OpenAIClient, url: str, entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """`entries`, with what the server's own API adds to each. A server that does not answer adds nothing."""
    facts: dict[str, dict[str, Any]] = {}
    root = url.removesuffix("/v1")
    for owner, read in _OWN_APIS:
        if any(entry.get("owned_by") == owner for entry in entries):
            with suppress(TreadleError, LookupError, TypeError, AttributeError):
                facts |= await read(client, root, entries)
    completed = []
    for entry in entries:
        merged = facts.get(entry["id"], {}) | entry
        if isinstance(entry.get("meta"), dict):
            merged |= entry["meta"]
        completed.append(merged)
    return completed


def describe_model(facts: dict[str, Any]) -> Model:
    make = server_make(facts.get("owned_by"))
    served = figure(facts, "n_ctx", "max_model_len")
    only_embeds = facts.get("embeds") or re.search("embed(?!ded)", facts["id"].lower())
    return Model(
        name=facts["id"],
        size=figure(facts, "size"),
        parameters=figure(facts, "n_params"),
        # No request can change the window that the server was started with, so that one is the ceiling.
        trained_window=served or figure(facts, "context_length", "context_window", "n_ctx_train"),
        tools=True,
        thinking=make.think_on is not None and facts.get("thinking") is not False,
        vision=_takes_pictures(facts) and not make.blind,
        continues=make.continuing is not None,
        chat=not only_embeds,
        loaded=bool(facts.get("loaded")),
        loaded_window=served,
        think_levels=_levels_in(chat_template(facts)),
    )


def chat_template(facts: dict[str, Any]) -> str:
    """The model's chat template. Empty if the server does not show it."""
    return str(facts.get("chat_template") or "")


def _levels_in(template: str) -> tuple[str, ...]:
    allowed = _LEVELS_IN_TEMPLATE.search(template)
    if not allowed:
        return ()
    return tuple(re.findall(r"\w+", allowed[1]))


def _takes_pictures(facts: dict[str, Any]) -> bool:
    """A model is taken to see until its server says otherwise."""
    if facts.get("vision") is False:
        return False
    architecture = facts.get("architecture")
    if not isinstance(architecture, dict):
        return True
    inputs = architecture.get("input_modalities")
    return not isinstance(inputs, list) or "image" in inputs


def _mlx_lm(entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """mlx-lm lists every model that was ever downloaded, and not which one it serves. That one is put first."""
    make = server_make("mlx-lm")
    served = {"id": make.served_name, "loaded": True}
    return [entry | {"owned_by": make.owned_by} for entry in (served, *entries)]


async def _llama_cpp(client: OpenAIClient, root: str, entries: list[dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """A router marks each model with a `status`. Only a loaded one is asked about, since asking would load it."""
    found = {}
    for entry in entries:
        status = entry.get("status")
        if not isinstance(status, dict):
            found[entry["id"]] = _llama_cpp_facts(await client.get(f"{root}/props"))
        elif status.get("value") == "loaded":
            found[entry["id"]] = {"loaded": True}
            with suppress(TreadleError):
                page = await client.get(f"{root}/props?{urlencode({'model': entry['id']})}")
                found[entry["id"]] |= _llama_cpp_facts(page)
    return found


def _llama_cpp_facts(page: dict[str, Any]) -> dict[str, Any]:
    return {
        "n_ctx": figure(page["default_generation_settings"], "n_ctx"),
        "vision": (page.get("modalities") or {}).get("vision"),
        "chat_template": page.get("chat_template"),
    }


async def _lm_studio(client: OpenAIClient, root: str, _: list[dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """A model that is not loaded gets its window only when the first request loads it, so none is given."""
    page = await client.get(f"{root}/api/v1/models")
    found = {}
    for model in page["models"]:
        abilities = model.get("capabilities") or {}
        instances = model.get("loaded_instances") or []
        facts = {
            "size": model.get("size_bytes"),
            "n_params": _parameter_count(model.get("params_string")),
            "vision": abilities.get("vision"),
            "thinking": bool(abilities.get("reasoning")),
            "embeds": model.get("type") == "embedding",
        }
        found[model["key"]] = facts
        # The model's own name leads to its first instance.
        for instance in reversed(instances):
            loaded = facts | {"loaded": True, "n_ctx": instance["config"]["context_length"]}
            found[model["key"]] = loaded
            found[instance.get("id", model["key"])] = loaded
    return found


async def _ollama(client: OpenAIClient, root: str, _: list[dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """The protocol `auto` needs the size of a model that turns out to have no tools."""
    page = await client.get(f"{root}/api/tags")
    found = {}
    for tag in page["models"]:
        details = tag.get("details") or {}
        found[tag["name"]] = {"n_params": _parameter_count(details.get("parameter_size"))}
    return found


def _parameter_count(text: object) -> int:
    """A number of parameters from a text such as 7B, 134.52M or 26B-A4B."""
    match = re.match(r"(\d+(?:\.\d+)?)([MBT])", str(text))
    if not match:
        return 0
    return int(float(match[1]) * _MULTIPLES[match[2]])


_OWN_APIS = (("llamacpp", _llama_cpp), ("organization_owner", _lm_studio), ("library", _ollama))
