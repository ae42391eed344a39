"""What differs between the kinds of model server, as one record for each.

Code that must treat two kinds differently reads a field of `Config.backend_kind`, and never tests the name.
The records need no connection and import no backend, so they can be read before the first paint.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from treadle.config.hosts import OLLAMA_ADDRESS, OPENAI_ADDRESS, AddressDefaults

BackendName = Literal["ollama", "openai"]


@dataclass(frozen=True, slots=True)
class BackendKind:
    address: AddressDefaults
    """How an address that the user wrote in short is completed."""
    default_url: str
    """Where the server is expected when the user names no host."""
    variables: Mapping[str, str]
    """The environment variable that overrides each of these settings."""
    last_model_key: str
    """The key in `state.json` under which the model used last is remembered."""
    manages_models: bool
    """treadle can install and start this server, download models into it, and ask how it loaded them."""
    sets_window: bool
    """Each request says how large the window is. Otherwise the server fixes it, and treadle can only ask."""
    keeps_reasoning: bool
    """The model's earlier thinking is sent back with the conversation."""
    bare_schemas: bool
    """An answer's schema may be of any type. Otherwise it must be an object."""
    unloads_when_idle: bool
    """The server unloads an idle model, and an empty request keeps it loaded."""
    marks_cloud_models: bool
    """The server says which models run in the cloud, so the others cost no money wherever the server is."""
    reports_vision: bool
    """The server always says whether a model takes pictures. Otherwise that may be only assumed."""


BACKEND_KINDS: Mapping[BackendName, BackendKind] = {
    "ollama": BackendKind(
        address=OLLAMA_ADDRESS,
        default_url="http://127.0.0.1:11434",
        variables={"host": "OLLAMA_HOST"},
        last_model_key="model",
        manages_models=True,
        sets_window=True,
        keeps_reasoning=False,
        bare_schemas=True,
        unloads_when_idle=True,
        marks_cloud_models=True,
        reports_vision=True,
    ),
    "openai": BackendKind(
        address=OPENAI_ADDRESS,
        default_url="http://127.0.0.1:11434/v1",
        variables={"host": "OPENAI_BASE_URL", "model": "MODEL_NAME", "api_key": "OPENAI_API_KEY"},
        last_model_key="openai_model",
        manages_models=False,
        sets_window=False,
        keeps_reasoning=True,
        bare_schemas=False,
        unloads_when_idle=False,
        marks_cloud_models=False,
        reports_vision=False,
    ),
}
