"""What the user is offered as settings for thinking."""

_MODES = ("auto", "on", "off")
_USUAL_LEVELS = ("low", "medium", "high")


def think_choices(own_levels: tuple[str, ...]) -> tuple[str, ...]:
    """`own_levels` are those that the server names for the model. If it names none, the usual ones are offered."""
    return _MODES + (own_levels or _USUAL_LEVELS)
