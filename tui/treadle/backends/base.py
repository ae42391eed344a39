"""What every model server offers."""

from collections.abc import AsyncGenerator
from typing import Protocol

from treadle.messages import Chunk, Model, Options, Request


class Backend(Protocol):
    """Every failure is a `TreadleError`; the subclasses in `treadle.errors` are those that the agent acts on."""

    url: str

    async def models(self) -> list[Model]:
        """The installed models. Figures that are costly to get may be missing; `model` has them all."""

    async def model(self, name: str) -> Model:
        """The model called `name`. If there is none, the error lists the installed ones."""

    def unlisted(self, name: str) -> Model | None:
        """A model that the server takes by name without listing it, such as `glm-5:cloud`. None for other names."""

    def chat(self, options: Options, request: Request) -> AsyncGenerator[Chunk]:
        """Stream a reply. Closing the generator hangs up, which stops the server generating."""

    async def close(self) -> None: ...
