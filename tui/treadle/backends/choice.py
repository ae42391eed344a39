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
    """The models that may be chosen for the user, the likeliest first.

    The `preferred` names lead. The others are able to chat and are not in the cloud.
    """
    by_name = {model.name: model for model in models if model.chat}
    ranked: dict[str, Model] = {}
    for name in preferred:
        model = by_name.get(name) or by_name.get(f"{name}:latest")
        if model:
            ranked[model.name] = model
    for model in sorted(by_name.values(), key=lambda model: (not model.loaded, not model.tools)):
        if not model.cloud:
            ranked[model.name] = model
    return list(ranked.values())


def last_model(config: Config) -> str:
    return str(config.state.get(config.backend_kind.last_model_key) or "")


def remember_model(config: Config, name: str | None) -> None:
    config.state.set(config.backend_kind.last_model_key, name)


async def default_model(config: Config, backend: Backend, preferred: str = "") -> Model:
    """The model named in the settings, else `preferred`, else the one used last, else the likeliest."""
    if config.model:
        return await backend.model(config.model)
    models = await backend.models()
    last = last_model(config)
    # A cloud model that the user chose before is used without being listed.
    for name in (preferred, last):
        if unlisted := backend.unlisted(name):
            models.append(unlisted)
    candidates = usable(models, preferred, last)
    if candidates:
        return await backend.model(candidates[0].name)

    fix = "Load one, or name it with --model."
    if config.backend_kind.manages_models:
        fix = "Run `treadle setup` to get one."
    if any(model.cloud for model in models):
        fix += " To use a cloud model, name it with --model."
    raise NoModels(f"The server at {shown(backend.url)} has no local chat models. {fix}")
