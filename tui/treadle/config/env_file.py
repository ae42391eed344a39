"""The file that `--env-file` names. People bring it from other programs, which have their own names for a variable."""

import io
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from treadle.config.backend_kinds import BACKEND_KINDS, BackendName
from treadle.config.files import read_text
from treadle.errors import TreadleError

_MODEL = "MODEL_NAME"
_VARIABLES: dict[BackendName, dict[str, tuple[str, ...]]] = {
    "ollama": {"host": ("OLLAMA_HOST", "OLLAMA_BASE_URL", "OLLAMA_API_BASE"), "model": ("OLLAMA_MODEL",)},
    "openai": {
        "host": ("OPENAI_BASE_URL", "OPENAI_API_BASE"),
        "model": ("OPENAI_MODEL", "OPENAI_MODEL_NAME"),
        "api_key": ("OPENAI_API_KEY",),
    },
}
"""The names that each setting goes by. The first that is set counts."""


@dataclass(frozen=True, slots=True)
class EnvFile:
    path: Path
    values: dict[str, str]

    @classmethod
    def read(cls, path: Path) -> "EnvFile":
        from dotenv import dotenv_values
        from dotenv.parser import parse_stream

        text = read_text(path)
        known = [_MODEL, *_names("ollama"), *_names("openai")]
        # Skipping a broken line would send the conversation, or the key, to a server that the user did not mean.
        for binding in parse_stream(io.StringIO(text)):
            for name in known:
                if binding.error and name in binding.original.string.upper():
                    raise TreadleError(
                        f"{path}: cannot read the line with {name}. Write {name}=value, and close any quote."
                    )
        written = dotenv_values(stream=io.StringIO(text))
        values = {key.upper(): value.strip() for key, value in written.items() if value and value.strip()}
        if values.keys().isdisjoint(known):
            raise TreadleError(f"{path} sets none of {', '.join(known)}. Check that it is the right file.")
        return cls(path, values)

    def backend(self, saved: BackendName) -> BackendName:
        """The kind of server whose address the file gives. It is `saved` if the file gives none, or both."""
        addressed = [backend for backend in BACKEND_KINDS if "host" in self._own_settings(backend)]
        if len(addressed) == 1:
            return addressed[0]
        for backend in BACKEND_KINDS:
            if self._own_settings(backend) and not self._own_settings(saved):
                unused = ", ".join(name for name in _names(backend) if name in self.values)
                address = _VARIABLES[backend]["host"][0]
                raise TreadleError(
                    f"{self.path} sets {unused}, which the {saved} backend does not use. "
                    f"Add {address} to the file, or pass --backend."
                )
        return saved

    def settings(self, backend: BackendName) -> dict[str, str]:
        """What the file sets for that kind of server."""
        settings = self._own_settings(backend)
        # Beside an OpenAI server's address, MODEL_NAME is a model of that server.
        is_for_other_server = backend != "openai" and "host" in self._own_settings("openai")
        if _MODEL in self.values and not is_for_other_server:
            settings["model"] = self.values[_MODEL]
        return settings

    def _own_settings(self, backend: BackendName) -> dict[str, str]:
        settings: dict[str, str] = {}
        for setting, names in _VARIABLES[backend].items():
            for name in filter(self.values.get, names):
                settings.setdefault(setting, self.values[name])
        return settings


def _names(backend: BackendName) -> list[str]:
    return list(chain.from_iterable(_VARIABLES[backend].values()))
