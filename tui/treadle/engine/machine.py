"""What this machine has to spare: memory and disk."""

import functools
import os
import platform
import shutil
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from treadle.errors import TreadleError

GB = 10**9
_SPARE_DISK = GB // 5
_SMALL_MAC = 32 << 30
_OLDEST_NVIDIA = 5.0
"""The lowest compute capability that Ollama supports."""


@dataclass(frozen=True, slots=True)
class Memory:
    """Totals in bytes. What is free at one moment says little about a choice that is remembered."""

    main: int
    gpu: int = 0
    unified: bool = False
    """The GPU's memory is a part of the main memory."""
    apple: bool = False
    """The machine has Apple silicon, where every build of Ollama uses the GPU and MLX is available."""

    @property
    def usable(self) -> int:
        """What a model may take, leaving room for an editor, a browser and a build."""
        if self.unified:
            return self.gpu
        return self.gpu + self.main * 3 // 4

    def __str__(self) -> str:
        text = f"{amount(self.main)} of memory"
        if self.gpu and not self.unified:
            text += f", {amount(self.gpu)} GPU"
        return text


@dataclass(frozen=True, slots=True)
class _Card:
    """A graphics card."""

    size: int | None
    """None for one that uses the main memory, as in a DGX Spark."""
    id: str


@functools.cache
def memory() -> Memory:
    import psutil

    main = psutil.virtual_memory().total
    with suppress(OSError, ValueError):
        main = min(main, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    if (sys.platform, platform.machine()) == ("darwin", "arm64"):
        return mac_memory(main)
    return _with_cards(main)


def mac_memory(main: int) -> Memory:
    """macOS lets the GPU have two thirds of up to 32 GiB, and a little more of a larger memory."""
    gpu = main * 7 // 10
    if main <= _SMALL_MAC:
        gpu = main * 2 // 3
    return Memory(main, gpu, unified=True, apple=True)


def _with_cards(main: int) -> Memory:
    nvidia = _nvidia_cards()
    visible = _visible_cards(nvidia, "CUDA_VISIBLE_DEVICES")
    if any(card.size is None for card in visible):
        return Memory(main, main * 3 // 4, unified=True)
    return Memory(main, _total(visible) or _amd_memory())


def _nvidia_cards() -> list[_Card]:
    query = ["nvidia-smi", "--query-gpu=memory.total,compute_cap,uuid", "--format=csv,noheader,nounits"]
    try:
        answer = subprocess.run(query, capture_output=True, text=True, timeout=5, check=True).stdout
        return [_nvidia_card(row) for row in answer.splitlines()]
    except (OSError, ValueError, subprocess.SubprocessError):
        return []


def _nvidia_card(row: str) -> _Card:
    """A card that is too old for Ollama keeps its place in the list, with no memory."""
    cells = [cell.strip() for cell in row.split(",")]
    # Older drivers leave out the last cells.
    megabytes, capability, uuid = [*cells, "", ""][:3]
    if capability and float(capability) < _OLDEST_NVIDIA:
        return _Card(0, uuid)
    if megabytes == "[N/A]":
        return _Card(None, uuid)
    return _Card(int(megabytes) << 20, uuid)


def _amd_memory() -> int:
    try:
        files = sorted(Path("/sys/class/drm").glob("card?/device/mem_info_vram_total"))
        cards = [_Card(int(file.read_text()), _amd_id(file.with_name("unique_id"))) for file in files]
    except (OSError, ValueError):
        return 0
    return min(_total(_visible_cards(cards, name)) for name in ("ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"))


def _amd_id(file: Path) -> str:
    if not file.exists():
        return ""
    return f"GPU-{file.read_text().strip()}"


def _total(cards: list[_Card]) -> int:
    return sum(card.size or 0 for card in cards)


def _visible_cards(cards: list[_Card], variable: str) -> list[_Card]:
    """The cards that `variable` lists by number or by id. Its list ends at an entry that names none."""
    if variable not in os.environ:
        return cards
    visible: set[int] = set()
    for entry in os.environ[variable].split(","):
        numbers = _cards_named(entry.strip(), cards)
        if not numbers:
            break
        visible |= numbers
    return [cards[number] for number in visible]


def _cards_named(entry: str, cards: list[_Card]) -> set[int]:
    """The numbers of the cards that `entry` names. It is a card's number, or the start of its id."""
    if not entry:
        return set()
    return {number for number, card in enumerate(cards) if entry == str(number) or card.id.startswith(entry)}


def free_disk(folder: Path) -> int:
    """The free bytes on the disk where `folder` is, or will be."""
    return shutil.disk_usage(_nearest_existing(folder)).free


def require_disk(purpose: str, *needs: tuple[Path, int]) -> None:
    """Refuse unless each folder has room for its bytes. Folders on one disk share that room."""
    disks: dict[int, tuple[Path, int]] = {}
    for folder, size in needs:
        disk = _nearest_existing(folder).stat().st_dev
        _, earlier = disks.get(disk, (folder, 0))
        disks[disk] = (folder, earlier + size)
    for folder, size in disks.values():
        if size <= 0:
            continue
        free = free_disk(folder)
        if free < size + _SPARE_DISK:
            raise TreadleError(
                f"{purpose} needs {amount(size + _SPARE_DISK)} of disk at {folder}, and {amount(free)} is free. "
                "Free some space, or choose a smaller model."
            )


def _nearest_existing(folder: Path) -> Path:
    folder = folder.absolute()
    return next(path for path in (folder, *folder.parents) if os.access(path, os.F_OK))


def amount(size: float) -> str:
    """Bytes in the decimal units that Ollama and Hugging Face show."""
    # The first two limits are where rounding reaches 10 GB and 1,000 MB.
    if size >= 9.95 * GB:
        return f"{size / GB:.0f} GB"
    if size >= 0.9995 * GB:
        return f"{size / GB:.1f} GB"
    if size >= 10**6:
        return f"{size / 10**6:.0f} MB"
    return f"{size / 1000:.0f} kB"
