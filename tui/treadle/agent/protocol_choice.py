"""Which protocol a model is spoken to in: "native" calls, "xml" tags, or "plain" text with no calls at all.

A protocol that the user names always holds. Under the setting "auto", treadle goes by what the model has done: first
by what failed in this run, then by its speed, then by what worked for it before, and last by its tools and its size.
What worked, and how fast the model writes, are kept in `state.json`.
"""

from contextlib import suppress

from treadle.config import Config
from treadle.config.hosts import shown
from treadle.errors import TreadleError
from treadle.messages import Finish, Model

SMALL_MODEL = 7 * 10**9
"""Below this many parameters, a model without tool training cannot keep to a call format."""

_PATIENCE_SECONDS = 60
# A small task takes about three replies in the tool loop, and a model that thinks does so before each.
_TASK_TOKENS = 500
_THINKING_TASK_TOKENS = 2400
_STATE_KEY = "experience"


class Experience:
    """What is stored about one model: the protocol that worked, and its speed."""

    def __init__(self, config: Config, model: Model) -> None:
        self._state = config.state
        self._name = f"{config.backend} {model.name}"
        self._host = shown(config.host) if config.host else ""
        models = self._state.get(_STATE_KEY) or {}
        self._known = dict(models.get(self._name, {}))

    @property
    def protocol(self) -> str | None:
        name = self._known.get("protocol")
        if name in ("native", "xml", "plain"):
            return str(name)
        return None

    @property
    def speed(self) -> float:
        """Tokens written a second on this server; 0 if that is not known."""
        if self._known.get("host") != self._host:
            return 0
        return float(self._known.get("speed") or 0)

    def record_protocol(self, protocol: str | None) -> None:
        """None forgets what worked."""
        if protocol != self.protocol:
            self._save(protocol=protocol)

    def record_speed(self, finish: Finish) -> None:
        if finish.output_tokens <= 3 or finish.seconds <= 0:
            return
        speed = finish.output_tokens / finish.seconds
        is_as_known = self.speed * 0.7 < speed < self.speed * 1.4
        if not is_as_known:
            self._save(speed=round(speed, 1), host=self._host)

    def _save(self, **values: object) -> None:
        self._known |= values
        # It can all be learned again, so a full disk must not end a turn here.
        with suppress(TreadleError):
            self._state.update(_STATE_KEY, lambda models: (models or {}) | {self._name: self._known})


class ProtocolChoice:
    """The choice for one model."""

    def __init__(self, config: Config, model: Model, setting: str) -> None:
        self.setting = setting
        """What the user chose, which may be "auto"."""
        self.has_tools = model.tools
        self._name = model.name
        self.is_small = 0 < model.parameters < SMALL_MODEL
        self._experience = Experience(config, model)
        self._worked_before = self._experience.protocol
        self._fallback = ""
        self._too_slow: bool | None = None
        self._explained = False

    @property
    def is_auto(self) -> bool:
        return self.setting == "auto"

    @property
    def in_use(self) -> str:
        if self._fallback:
            return self._fallback
        if not self.is_auto:
            return self.setting
        if self._too_slow:
            return "plain"
        if self._worked_before in ("xml", "plain"):
            return self._worked_before
        if self.has_tools:
            return "native"
        if self.is_small:
            return "plain"
        return "xml"

    @property
    def is_possible(self) -> bool:
        """False if the user insists on native calls for a model that has none."""
        return self.has_tools or self.in_use != "native"

    def choose(self, setting: str) -> None:
        """Choosing "auto" also forgets which protocol worked, so that the model gets a fresh try."""
        if setting == "native" and not self.has_tools:
            raise TreadleError(f"{self._name} has no native tools. The protocol stays {self.setting}.")
        self.setting = setting
        self._fallback = ""
        if self.is_auto:
            self._experience.record_protocol(None)
            self._worked_before = None

    def fall_back(self, protocol: str) -> None:
        self._fallback = protocol

    def start_turn(self) -> None:
        """A fall back to "plain" lasts beyond its turn only if it led to a change, which `record_success` stores."""
        if self._fallback == "plain":
            self._fallback = ""
            self._worked_before = self._experience.protocol

    def record_success(self, made_change: bool) -> None:
        """The protocol in use got a call or a change through."""
        is_news = made_change or bool(self._fallback)
        if not (self.is_auto and is_news):
            return
        if self.in_use != "plain":
            self._experience.record_protocol(self.in_use)
        elif self._experience.protocol in ("native", "xml"):
            # One slip does not take the tools from a model that has driven them.
            return
        elif self._too_slow:
            # On a faster server this model may do well with tools.
            self._experience.record_protocol(None)
        else:
            self._experience.record_protocol("plain")

    def record_speed(self, finish: Finish) -> None:
        if self.is_small:
            self._experience.record_speed(finish)

    @property
    def depends_on_speed(self) -> bool:
        """Whether `judge_speed` has yet to be called for a small model that has tools."""
        return self._too_slow is None and self.is_auto and self.has_tools and self.is_small

    @property
    def knows_speed(self) -> bool:
        return self._experience.speed > 0

    def judge_speed(self, thinks: bool) -> None:
        """A model is too slow for the tool loop if a small task would keep the user waiting for minutes."""
        tokens = _THINKING_TASK_TOKENS if thinks else _TASK_TOKENS
        self._too_slow = 0 < self._experience.speed < tokens / _PATIENCE_SECONDS

    def take_explanation(self) -> str:
        """Why a model that has tools is not given them. It is said once."""
        is_surprising = self.is_auto and self.has_tools and self.in_use == "plain"
        if self._explained or not is_surprising:
            return ""
        self._explained = True
        cause = "did better guided than with tools"
        if self._too_slow:
            cause = f"writes about {self._experience.speed:.0f} tokens a second here, which is slow for the tool loop"
        return f"{self._name} {cause}, so treadle guides it. Choose the protocol native to have it use tools."
