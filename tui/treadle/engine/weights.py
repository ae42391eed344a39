"""The files that make up a model: a GGUF file, or safetensors with their configuration."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from treadle.errors import TreadleError

_PREFERRED = ["q4_k_m", "q8_0"]


@dataclass(frozen=True, slots=True)
class ModelFile:
    name: str
    path: Path
    size: int
    sha256: str = ""
    """The hash that the publisher gives for it, if any."""


def choose_files(names: Iterable[str], origin: str, variant: str = "") -> list[str]:
    """Those of a folder's files that Ollama needs. `variant` picks among several GGUF files."""
    names = sorted(names)
    has_tensors = any(name.endswith(".safetensors") for name in names)
    if has_tensors and not variant:
        return _choose_tensors(names, origin)
    return [_require_unsplit(_choose_gguf(names, origin, variant))]


def _choose_tensors(names: list[str], origin: str) -> list[str]:
    if "config.json" not in names:
        raise TreadleError(f"{origin} has weights but no config.json. Use the model's whole folder.")
    tensors = [name for name in names if name.endswith(".safetensors")]
    # Some publishers ship the same weights twice, once in a layout of their own.
    standard = [name for name in tensors if name.startswith("model")]
    settings = [name for name in names if name.endswith(".json") or name == "tokenizer.model"]
    if standard:
        return standard + settings
    return tensors + settings


def _choose_gguf(names: list[str], origin: str, variant: str) -> str:
    ggufs = [name for name in names if name.lower().endswith(".gguf") and "mmproj" not in name.lower()]
    if not ggufs:
        raise TreadleError(f"{origin} has no GGUF or safetensors weights. Choose a model in one of those formats.")
    wanted = _PREFERRED
    if variant:
        wanted = [variant.lower()]
    for part in wanted:
        for name in ggufs:
            if part in name.lower():
                return name
    if variant:
        raise TreadleError(f"{origin} has no GGUF file for {variant!r}. It has: {', '.join(ggufs)}.")
    return ggufs[0]


def local_files(path: Path) -> list[ModelFile]:
    try:
        if path.suffix == ".safetensors" and path.is_file():
            path = path.parent
        if path.is_dir():
            names = [each.name for each in path.iterdir()]
            paths = [path / name for name in choose_files(names, str(path))]
        else:
            paths = [path.with_name(_require_unsplit(path.name))]
        if paths[0].suffix == ".safetensors":
            return [ModelFile(each.name, each, each.stat().st_size) for each in paths]
        return [_gguf(paths[0])]
    except OSError as error:
        raise TreadleError(f"Cannot read {error.filename}: {error.strerror}. Check the path.") from None


def _gguf(path: Path) -> ModelFile:
    size = path.stat().st_size
    if path.is_file():
        with path.open("rb") as file:
            if file.read(4) == b"GGUF":
                return ModelFile("model.gguf", path, size)
    raise TreadleError(f"{path} is not a GGUF file. Name a .gguf file, or a folder of safetensors.")


def _require_unsplit(name: str) -> str:
    if "-of-000" in name:
        raise TreadleError(
            f"{name} is one piece of a split GGUF file, which Ollama cannot read. "
            "Join the pieces with `llama-gguf-split --merge`, and import the result."
        )
    return name
