"""What the editor offers pickers for: the mode, the model, and how much it thinks."""

from collections.abc import Collection, Mapping

from acp import RequestError

from treadle.acp.editor import EditorClient
from treadle.acp.wire import INVALID_PARAMS, Json
from treadle.agent.agent import Agent
from treadle.config.think_levels import think_choices

_MODES = {
    "ask": "Every edit and command waits for you",
    "reads": "Commands that only read run unasked in the read-only sandbox",
    "edits": "Edits go through unasked",
    "sandboxed": "Edits go through, and commands run unasked inside the sandbox",
    "plan": "The model can read but not change anything",
}


class Choices:
    def __init__(self, agent: Agent, editor: EditorClient) -> None:
        self._agent = agent
        self._editor = editor
        self._modes = dict(_MODES)
        if agent.config.approve == "all":
            self._modes["all"] = "Everything goes through unasked"
        self._models: list[str] = []
        self._told_mode = ""
        self._told_options: list[Json] = []
        """What the editor's pickers show now."""

    @property
    def mode(self) -> str:
        now = self._agent.overview()
        if now.planning:
            return "plan"
        if now.approve == "none":
            return "ask"
        return now.approve

    @property
    def models(self) -> list[str]:
        current = self._agent.overview().model
        if current and current.name not in self._models:
            return [*self._models, current.name]
        return self._models

    async def list_models(self) -> None:
        self._models = sorted(model.name for model in await self._agent.models() if model.chat)

    def state(self) -> Json:
        """The pickers, for the answer that opens a session. Older editors read `modes`, and newer ones the options."""
        self._told_mode = self.mode
        self._told_options = self.options()
        modes = [{"id": name, "name": name.title(), "description": text} for name, text in self._modes.items()]
        return {"modes": {"currentModeId": self.mode, "availableModes": modes}, "configOptions": self._told_options}

    def options(self) -> list[Json]:
        now = self._agent.overview()
        options = [_picker("mode", "Mode", "mode", self.mode, self._modes)]
        if now.model:
            options.append(_picker("model", "Model", "model", now.model.name, dict.fromkeys(self.models, "")))
        if now.model and now.model.thinking:
            levels = dict.fromkeys((*think_choices(now.model.think_levels), now.think), "")
            options.append(_picker("think", "Thinking", "thought_level", now.think, levels))
        return options

    async def choose(self, option: str, value: str) -> None:
        agent = self._agent
        _require_one_of("option", option, ("mode", "model", "think"))
        if option == "model":
            await agent.switch_model(value)
        elif option == "think":
            model = agent.overview().model
            own_levels = model.think_levels if model else ()
            _require_one_of("level", value, think_choices(own_levels))
            agent.set_think(value)
        else:
            _require_one_of("mode", value, self._modes)
            await agent.set_approve(self._level_of(value))
            agent.planning = value == "plan"

    def _level_of(self, mode: str) -> str:
        if mode == "ask":
            return "none"
        if mode != "plan":
            return mode
        if self._agent.config.approve == "none":
            return "none"
        return "reads"

    async def tell(self) -> None:
        """Bring the editor's pickers up to date."""
        mode = self.mode
        if mode != self._told_mode:
            self._told_mode = mode
            await self._editor.update("current_mode_update", currentModeId=mode)
        options = self.options()
        if options != self._told_options:
            self._told_options = options
            await self._editor.update("config_option_update", configOptions=options)


def _picker(name: str, label: str, category: str, current: str, values: Mapping[str, str]) -> Json:
    options = [{"value": value, "name": value, "description": text or None} for value, text in values.items()]
    picker = {"id": name, "name": label, "category": category, "type": "select"}
    return picker | {"currentValue": current, "options": options}


def _require_one_of(noun: str, value: str, known: Collection[str]) -> None:
    if value not in known:
        raise RequestError(INVALID_PARAMS, f"There is no {noun} {value!r}. Choose one of: {', '.join(known)}.")
