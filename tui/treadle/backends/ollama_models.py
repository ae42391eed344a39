"""What Ollama says of its models."""

import re
from typing import Any

from treadle.backends.cache_cost import cache_cost, uniform_cost
from treadle.messages import Model

_CLOUD_NAME = re.compile(r".+:(?:[^:/]*-)?cloud", re.IGNORECASE)
_RENDERER = re.compile(r"^RENDERER \S", re.MULTILINE)


def cloud_model(name: str) -> Model | None:
    """From 0.18, Ollama passes a name that ends in `:cloud` or `:TAG-cloud` on to its cloud without a pull."""
    if not _CLOUD_NAME.fullmatch(name):
        return None
    return Model(name, tools=True, cloud=True, vision=True, thinking=True)


def shape_of(details: dict[str, Any]) -> dict[str, Any]:
    """The figures of a model's architecture, from the answer of /api/show."""
    info = details.get("model_info") or {}
    prefix = f"{info.get('general.architecture')}."
    return {key.removeprefix(prefix): value for key, value in info.items() if key.startswith(prefix)}


def parameter(details: dict[str, Any], name: str) -> str:
    """The value that the model's Modelfile gives a parameter, or nothing."""
    match = re.search(rf"^\s*{name}\s+(\S+)", details.get("parameters") or "", re.MULTILINE)
    if not match:
        return ""
    return match[1]


def has_renderer(details: dict[str, Any]) -> bool:
    """Whether the model's prompt and calls are handled by code built into Ollama, and not by a template."""
    return bool(details.get("renderer") or _RENDERER.search(details.get("modelfile") or ""))


def describe_model(tag: dict[str, Any], details: dict[str, Any], loaded: dict[str, Any]) -> Model:
    """A model from its entry in /api/tags, the answer of /api/show, and its entry in /api/ps."""
    info = details.get("model_info") or {}
    shape = shape_of(details)
    cloud = bool(tag.get("remote_host"))
    architecture = info.get("general.architecture", "")
    capabilities = details.get("capabilities") or tag.get("capabilities") or ["completion"]
    per_token, fixed = cache_cost(shape, architecture)
    template = (details.get("template") or "").strip()
    own_window = parameter(details, "num_ctx")
    if not own_window.isdecimal():
        own_window = "0"
    is_assumed_to_see = cloud and not tag.get("capabilities")
    return Model(
        name=tag["name"],
        size=tag.get("size") or 0,
        parameters=info.get("general.parameter_count") or 0,
        trained_window=shape.get("context_length") or 0,
        cache_bytes_per_token=per_token,
        cache_fixed_bytes=fixed,
        uniform_bytes_per_token=uniform_cost(shape),
        own_window=int(own_window),
        tools="tools" in capabilities or cloud,
        thinking="thinking" in capabilities,
        think_levels=_think_levels(details),
        vision="vision" in capabilities or is_assumed_to_see,
        chat="completion" in capabilities,
        # A gpt-oss answer must begin with the name of a channel, so it cannot be started with text.
        continues=bool(template or has_renderer(details)) and architecture not in ("gptoss", "gpt-oss"),
        no_template=template.replace(" ", "") == "{{.Prompt}}" and not has_renderer(details),
        cloud=cloud,
        loaded=bool(loaded),
        loaded_window=loaded.get("context_length") or 0,
        gpu_share=(loaded.get("size_vram") or 0) / (loaded.get("size") or 1),
    )


def _think_levels(details: dict[str, Any]) -> tuple[str, ...]:
    """Newer servers list what `think` may be for a model: true, false, and the names of its levels."""
    thinking = details.get("thinking")
    if not isinstance(thinking, dict):
        return ()
    return tuple(value for value in thinking.get("values") or () if isinstance(value, str))
