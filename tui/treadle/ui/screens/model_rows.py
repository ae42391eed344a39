"""How models read in the picker."""

from textual.content import Content

from treadle.engine.machine import Memory, amount
from treadle.engine.suggestions import Suggestion
from treadle.engine.window import memory_needed, model_warning
from treadle.messages import Model
from treadle.ui.plain import plain

FIGURES_WIDTH = 39
"""What an installed model's row needs after its name."""


def model_row(model: Model, window: int, width: int, in_use: bool) -> Content:
    mark = "● " if in_use else "  "
    name = plain(model.name).truncate(width, ellipsis=True, pad=True)
    size = ""
    if model.size and not model.cloud:
        size = amount(model.size)
    tokens = f"{window / 1024:.0f}k" if model.chat else ""
    row = Content.assemble((mark, "$accent"), name, f"{size:>8}{tokens:>6}  {_abilities(model):<13} ")
    if model.cloud:
        return row + plain("cloud", "bold $warning")
    if model.loaded:
        return row + plain("loaded", "$success")
    return row


def _abilities(model: Model) -> str:
    if not model.chat:
        return "embeddings"
    abilities = "tools" if model.tools else ""
    if model.thinking:
        abilities = f"{abilities:<6}thinks"
    return abilities


def suggestion_row(suggestion: Suggestion) -> Content:
    return Content.assemble(
        ("+ ", "$accent"), f"{suggestion.size:>6}  {suggestion.name:<15}  ", (suggestion.about, "$muted")
    )


def typed_row(source: str) -> Content:
    return Content.assemble(("+ ", "$accent"), "Get ", plain(source))


def cloud_warning(name: str) -> str:
    return f"{name} runs in the cloud: your prompts and code leave this machine."


def model_detail(model: Model, window: int) -> Content:
    if model.cloud:
        return plain(cloud_warning(model.name), "$warning")
    facts = [model.name]
    if model.parameters:
        facts.append(f"{model.parameters / 1e9:.3g}B parameters")
    if model.vision:
        facts.append("sees pictures")
    if model.trained_window:
        facts.append(f"window {window:,} of {model.trained_window:,}")
    else:
        facts.append(f"window {window:,}")
    if model.cache_bytes_per_token:
        facts.append(f"needs about {amount(memory_needed(model, window))}")
    detail = plain(" · ".join(facts))
    if warning := model_warning(model):
        detail += plain(f"\n{warning}", "$warning")
    return detail


def suggestion_detail(suggestion: Suggestion, machine: Memory | None) -> Content:
    have = f"; this machine has {machine}" if machine else ""
    return plain(
        f"Enter downloads {suggestion.size}: {suggestion.about}.\nIt needs about {suggestion.memory:g} GB{have}."
    )
