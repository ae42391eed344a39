"""Which model to use when the user names none."""

from collections.abc import Iterable

from treadle.backends.base import Backend
from treadle.config import Config
from treadle.config.hosts import shown
from treadle.errors import TreadleError
from treadle.messages import Model


class NoModels(TreadleError):
    """The server has nothing that treadle would choose unasked."""


def usable(models: Iterable[Model], *preferred: str) -> list[Model]:
    """Those that may be chosen for the user, the likeliest first.

    The `preferred` names lead. The others are able to chat and are not in the cloud.
    """
    by_name = {model.name: model for model in models if model.chat}
    named = (by_name.get(name) or by_name.get(f"{name}:latest") for name in preferred)
    own = sorted((m for m in by_name.values() if not m.cloud), key=lambda m: (not m.loaded, not m.tools))
    return list({model.name: model for model in (*filter(None, named), *own)}.values())


def last_model(config: Config) -> str:
    return str(config.state.get(config.backend_kind.last_model_key) or "")


def remember_model(config: Config, name: str | None) -> None:
    config.state.set(config.backend_kind.last_model_key, name)


async def default_model(config: Config, backend: Backend, preferred: str = "") -> Model:
    """The model named in the settings, else `preferred`, else the one used last, else the likeliest."""
    if config.model:
        return await backend.model(config.model)
    models, last = await backend.models(), last_model(config)
    # A cloud model that the user chose before is used without being listed.
    models += filter(None, map(backend.unlisted, (preferred, last)))
    if candidates := usable(models, preferred, last):
        return await backend.model(candidates[0].name)
    fix = "Load one, or name it with --model."
    if config.backend_kind.manages_models:
        fix = "Run `treadle setup` to get one."
    others = " To use a cloud model, name it with --model." if any(model.cloud for model in models) else ""
    raise NoModels(f"The server at {shown(backend.url)} has no local chat models. {fix}{others}")
