"""The files that make up a model: GGUF files, or safetensors with their configuration.

A publisher's folder often holds many GGUF builds of one model, told apart by a quantization such as `Q4_K_M` in their
names. A build is one file, or pieces named `-00001-of-00003.gguf` and so on. A model that sees also has a projector,
with `mmproj` in its name.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from treadle.errors import TreadleError

_PIECE = re.compile(r"-\d{5}-of-(\d{5})\.gguf$", re.IGNORECASE)
_BITS = re.compile(r"(?<![a-z0-9])(?:i?q|tq|b?f|(?:mx|nv)?fp)(\d{1,2})(?![a-z0-9])", re.IGNORECASE)
_USUAL_BUILD = "q4_k_m"
_BEST_BITS = 4
"""With fewer bits a weight, models write worse code. More make them slower and larger, for little gain."""
_UNKNOWN_BITS = 16
_TENSOR_EXTRAS = ("tokenizer.model", "chat_template.jinja")


@dataclass(frozen=True, slots=True)
class ModelFile:
    name: str
    path: Path
    size: int
    sha256: str = ""
    """The hash that the publisher gives for it, if any."""


def choose_files(names: Iterable[str], origin: str, variant: str = "") -> list[str]:
    """Those of a folder's files that Ollama needs, the weights first. `variant` picks among several GGUF builds."""
    names = sorted(names)
    at_the_top = [name for name in names if "/" not in name]
    has_tensors = any(name.endswith(".safetensors") for name in at_the_top)
    if has_tensors and not variant:
        return _choose_tensors(at_the_top, origin)
    ggufs = [name for name in names if name.lower().endswith(".gguf")]
    weights = [name for name in ggufs if not is_projector(name)]
    projectors = [name for name in ggufs if is_projector(name)]
    chosen = _pieces(_choose_build(weights, origin, variant), weights)
    if projectors:
        chosen.append(min(projectors, key=lambda name: not _is_named(name, "f16")))
    return chosen


def is_projector(name: str) -> bool:
    return "mmproj" in name.lower()


def is_split(name: str) -> bool:
    return bool(_PIECE.search(name))


def build_name(name: str) -> str:
    """A file's name without its ending, and without its number if it is a piece."""
    return _PIECE.sub("", name).removesuffix(".gguf")


def local_files(path: Path) -> list[ModelFile]:
    try:
        if path.suffix == ".safetensors" and path.is_file():
            path = path.parent
        if path.is_dir():
            names = [each.name for each in path.iterdir()]
            paths = [path / name for name in choose_files(names, str(path))]
        elif is_split(path.name) and path.is_file():
            names = sorted(each.name for each in path.parent.iterdir())
            paths = [path.with_name(name) for name in _pieces(path.name, names)]
        else:
            paths = [path]
        if paths[0].suffix == ".safetensors":
            return [ModelFile(each.name, each, each.stat().st_size) for each in paths]
        if len(paths) == 1:
            # Ollama goes by a file's ending, which one that the user named may lack.
            return [_gguf("model.gguf", paths[0])]
        return [_gguf(each.name, each) for each in paths]
    except OSError as error:
        raise TreadleError(f"Cannot read {error.filename}: {error.strerror}. Check the path.") from None


def _choose_tensors(names: list[str], origin: str) -> list[str]:
    if "config.json" not in names:
        raise TreadleError(f"{origin} has weights but no config.json. Use the model's whole folder.")
    tensors = [name for name in names if name.endswith(".safetensors")]
    # Some publishers ship the same weights twice, once in a layout of their own.
    standard = [name for name in tensors if name.startswith("model")]
    settings = [name for name in names if name.endswith(".json") or name in _TENSOR_EXTRAS]
    if standard:
        return standard + settings
    return tensors + settings


def _choose_build(ggufs: list[str], origin: str, variant: str) -> str:
    """A file of the build that `variant` names, or else of the one that suits most machines."""
    if not ggufs:
        raise TreadleError(f"{origin} has no GGUF or safetensors weights. Choose a model in one of those formats.")
    if not variant:
        return min(ggufs, key=_rank)
    named = [name for name in ggufs if _is_named(name, variant)]
    if not named:
        raise TreadleError(f"{origin} has no GGUF file for {variant!r}. It has: {', '.join(ggufs)}.")
    # `Q6_K` means that build before `Q6_K_L`, though both hold the name.
    exact = [name for name in named if build_name(name).lower().endswith(variant.lower())]
    return min(exact or named, key=_rank)


def _rank(name: str) -> tuple[bool, bool, int, bool]:
    """Least for the usual build. Then come the smallest with enough bits, and last the largest with too few."""
    bits = _UNKNOWN_BITS
    if found := _BITS.findall(name):
        bits = int(found[-1])
    return not _is_named(name, _USUAL_BUILD), bits < _BEST_BITS, abs(bits - _BEST_BITS), is_split(name)


def _is_named(name: str, variant: str) -> bool:
    """Whether `name` holds `variant` as whole words, so that F16 is not found in BF16."""
    return bool(re.search(rf"(?<![a-z0-9]){re.escape(variant)}(?![a-z0-9])", name, re.IGNORECASE))


def _pieces(name: str, names: list[str]) -> list[str]:
    """All the files of the build that `name` belongs to."""
    piece = _PIECE.search(name)
    if not piece:
        return [name]
    pieces = [each for each in names if each.endswith(f"-of-{piece[1]}.gguf") and build_name(each) == build_name(name)]
    if len(pieces) != int(piece[1]):
        raise TreadleError(
            f"{name} is one of {int(piece[1])} pieces of a split GGUF file, of which {len(pieces)} can be found. "
            "Put them all in one folder."
        )
    return pieces


def _gguf(name: str, path: Path) -> ModelFile:
    size = path.stat().st_size
    if path.is_file():
        with path.open("rb") as file:
            if file.read(4) == b"GGUF":
                return ModelFile(name, path, size)
    raise TreadleError(f"{path} is not a GGUF file. Name a .gguf file, or a folder of safetensors.")
