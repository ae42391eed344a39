"""The agent's life inside the app.

`Conversation` builds the agent and is the only part of the screen that drives it. It runs one piece of work at a
time: a turn, a command of the user's, or an errand such as switching the model. What the user sends meanwhile waits,
and is sent when the work ends well or is put back in the prompt when it does not. Between turns it gets the model
ready, so that the next prompt waits for nothing, and keeps the heading, the modes and the welcome up to date.
"""

import asyncio
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, contextmanager
from datetime import UTC, datetime
from typing import Any, TypeVar

from textual.screen import Screen

from treadle import events
from treadle.agent.agent import Session
from treadle.commands import SUMMARIES, project_commands
from treadle.counting import counted
from treadle.engine.connection import NoModels
from treadle.engine.server import NoServer
from treadle.engine.window import model_warning
from treadle.errors import TreadleError
from treadle.replay import replay
from treadle.ui.background import in_background
from treadle.ui.browser import ChangeBrowser
from treadle.ui.feed import WORKING, Feed
from treadle.ui.log.entries import past_blocks
from treadle.ui.look import Look
from treadle.ui.panes import Panes
from treadle.ui.prompt.read_ahead import ReadAhead
from treadle.ui.screens.dialogs import Dialog
from treadle.ui.status.line import short_count
from treadle.wiring import build_agent

T = TypeVar("T")
Job = AsyncGenerator[events.Event]

# Ollama unloads a model after five idle minutes.
KEEP_LOADED_SECONDS = 240
_RECENT_SESSIONS = 3
_APPROVAL_MODES = {"edits": "auto-edits", "sandboxed": "sandboxed", "all": "auto-all"}


class Conversation:
    def __init__(self, screen: Screen[None], panes: Panes, look: Look, session: Session | None) -> None:
        self.screen = screen
        self.panes = panes
        self.look = look
        review = panes.review
        self.agent = build_agent(look.config, panes.frame.root, review.ask, session, reviewer=review.review)
        self.busy = False
        self.commit_message = ""
        """A message that the user has written for a commit that has not been made."""
        self.suggested_check = ""
        """The check command that was offered in this run."""
        self.changes = ChangeBrowser(screen, panes, self.agent)
        self.read_ahead = ReadAhead(panes, self.agent, may_warm=lambda: self._connected and not self.busy)
        self._feed = Feed(panes)
        self._errand: asyncio.Task[Any] | None = None
        self._turn_has_begun = False
        self._early_commands: list[str] = []
        """The user's own commands that were sent while busy, before there was a turn to run them beside."""
        self._connected = False
        self._warned_of_model = ""
        self._branch = ""
        self._shown_planning = False
        panes.completions.search_in(self.agent)
        screen.set_interval(KEEP_LOADED_SECONDS, lambda: in_background(screen, self.agent.keep_loaded))

    # Talking to the user.

    def say(self, text: str, level: str = "info") -> None:
        self.panes.transcript.following = True
        self.panes.transcript.add_notice(text, level)

    def ring(self) -> None:
        """Call a user who is in another window."""
        app = self.screen.app
        if self.look.config.bell and not app.app_focus:
            app.bell()

    async def ask(self, dialog: Dialog[T]) -> T | None:
        return await self.screen.app.push_screen_wait(dialog)

    # Turns and other work.

    @property
    def waiting(self) -> list[str]:
        """What the user has sent and the agent has not yet taken up."""
        return [*self._early_commands, *self.agent.waiting]

    def require_idle(self) -> None:
        if self.busy:
            raise TreadleError("treadle is still working. Wait for it, or stop the turn first.")

    def send(self, prompt: str) -> None:
        """Send a prompt to the model or, after `!`, a command to the shell."""
        if prompt == "!":
            self.say("Put a command after the !, as in: !git status")
        elif not self.busy:
            self.start(self._job_for(prompt), prompt)
        elif not prompt.startswith("!"):
            self.agent.steer(prompt)
        elif self._turn_has_begun:
            self.screen.run_worker(self._run_beside(self._job_for(prompt)))
        else:
            self._early_commands.append(prompt)
        self._show_waiting()

    def take_back(self) -> str | None:
        """Withdraw and return the latest prompt or command that still waits."""
        prompt = self.agent.take_back()
        if not prompt and self._early_commands:
            prompt = self._early_commands.pop()
        self._show_waiting()
        return prompt or None

    def start(self, job: Job, prompt: str = "") -> None:
        self._set_busy(True)
        self.screen.run_worker(self._work(job, prompt), group="turn")

    def stop(self) -> None:
        self.agent.stop()
        if self._errand:
            self._errand.cancel()

    @contextmanager
    def errand(self, doing: str, stoppable: bool = True) -> Iterator[None]:
        """Be busy with work that is not a turn, such as a commit. Prompts sent meanwhile wait for its end."""
        self.require_idle()
        self._set_busy(True)
        self.panes.activity.show(doing)
        if stoppable:
            self._errand = asyncio.current_task()
        completed = False
        try:
            yield
            completed = True
        finally:
            self._errand = None
            if self.screen.is_attached and self.screen.app.is_running:
                self._end_work(completed)

    def _job_for(self, prompt: str) -> Job:
        if not prompt.startswith("!"):
            return self.agent.run(prompt)
        command = prompt[1:].strip()
        self.panes.transcript.own_command = command
        return self.agent.shell(command)

    async def _work(self, job: Job, prompt: str) -> None:
        for_model = bool(prompt) and not prompt.startswith("!")
        started = False
        async with aclosing(job):
            async for event in job:
                match event:
                    case events.Started():
                        started = True
                        self._begin_turn(steerable=not prompt.startswith("!"))
                    case events.Steered():
                        self._show_waiting()
                    case events.Withdrawn(withdrawn):
                        self.panes.prompt.put_back(withdrawn)
                        self.say("The prompt got no answer, so it is withdrawn and back in the box.")
                    case events.CallFinished():
                        self.describe()
                    case events.Asking() | events.Finished():
                        self._feed.draw()
                        self._feed.native = self.agent.overview().protocol_in_use == "native"
                        self.changes.refresh()
                self._feed.take(event)
        assert isinstance(event, events.Finished)
        self._turn_has_begun = False
        self._end_work(completed=event.reason not in ("stopped", "error"))
        if event.reason != "done" and not started:
            self.panes.prompt.put_back(prompt)
        elif event.reason == "error" and for_model:
            self._take_back_unanswered(prompt)
        if not self.busy:
            self.ring()
        self.look_around()
        self._prepare_next_turn(model_took_part=for_model)

    def _take_back_unanswered(self, prompt: str) -> None:
        try:
            self.panes.prompt.put_back(self.agent.withdraw_unanswered())
        except TreadleError:
            # The session cannot be written, so the box is the only safe place for the prompt.
            self.panes.prompt.put_back(prompt)

    async def _run_beside(self, job: Job) -> None:
        """Run the user's own command during a turn. Its end is not the turn's."""
        async with aclosing(job):
            async for event in job:
                if not isinstance(event, events.Finished):
                    self._feed.take(event)
                elif event.reason == "error":
                    self.say(event.message, "error")
        if not self.busy:
            self.panes.activity.show("")

    def _begin_turn(self, steerable: bool) -> None:
        self._turn_has_begun = True
        self.panes.prompt.invite(steering=steerable)
        self.describe()
        commands = self._early_commands
        self._early_commands = []
        for command in commands:
            self.send(command)

    def _end_work(self, completed: bool) -> None:
        """Send the waiting prompts if the work came to its end. Otherwise put them back in the prompt."""
        waiting = list(iter(self.take_back, None))
        waiting.reverse()
        self._set_busy(False)
        if completed:
            for prompt in waiting:
                self.send(prompt)
        else:
            self.panes.prompt.put_back("\n".join(waiting))

    def _set_busy(self, busy: bool) -> None:
        self.busy = busy
        self.panes.prompt.invite(steering=False)
        self.panes.activity.show(WORKING if busy else "")
        self.screen.refresh_bindings()

    def _show_waiting(self) -> None:
        self.panes.set_queued(self.waiting)

    # Sessions.

    async def open_session(self, session: Session) -> None:
        await self.agent.open_session(session)
        await self.show_session()

    async def show_session(self) -> None:
        transcript = self.panes.transcript
        past = replay(self.agent.messages(), self.agent.describe)
        transcript.show(await asyncio.to_thread(past_blocks, past))
        self.panes.plan.show(self.agent.plan())
        self.commit_message = ""
        self.changes.refresh()
        transcript.greet(Folder=[(self.panes.frame.folder, "")])
        self.describe()
        self.look_around()
        if transcript.welcome:
            in_background(self.screen, self._show_recent_sessions)
        in_background(self.screen, self._offer_check)
        self.panes.completions.list_files()
        origin = self.agent.overview().begun_in
        if origin != str(self.agent.root):
            self.say(f"This session was begun in {origin}. Its tools now work in {self.agent.root}.", "warning")

    async def close(self) -> str:
        """Close the agent. Return the session's id if it was saved, and otherwise an empty text."""
        await self.agent.close()
        overview = self.agent.overview()
        return overview.session if overview.saved else ""

    # Having the model ready before it is needed.

    def prepare_model(self) -> None:
        """Connect if need be, and have the model read the conversation while the user types."""
        in_background(self.screen, self._connect_and_warm, replacing="model")

    def _prepare_next_turn(self, model_took_part: bool) -> None:
        overview = self.agent.overview()
        if not overview.model or self.busy:
            return
        self._connected = True
        # A guided model's next request holds a summary of this turn, which it has yet to read.
        is_guided = overview.protocol_in_use == "plain"
        if is_guided or not model_took_part:
            self.prepare_model()
        else:
            in_background(self.screen, self._warn_of_model, replacing="model")

    async def _connect_and_warm(self) -> None:
        if self.busy:
            return
        try:
            for notice in await self.agent.prepare():
                self.panes.transcript.add_notice(notice.text, notice.level)
        except (NoServer, NoModels) as error:
            await self._set_up(error)
            return
        except TreadleError as error:
            if not self.busy:
                self.panes.transcript.add_notice(str(error), "error")
            return
        self._connected = True
        self.describe()
        overview = self.agent.overview()
        self.panes.status.set_usage(events.Usage(overview.context_tokens, overview.window, 0))
        if not self.busy:
            await self.agent.warm()
            self.read_ahead.start()
            await self._warn_of_model()

    async def _set_up(self, cause: TreadleError) -> None:
        """Lead the user through the first-run setup. If that gives no model, report `cause`."""
        from treadle.ui.screens.setup import SetupScreen

        config = self.agent.config
        name = None
        if config.backend_kind.manages_models:
            name = await self.ask(SetupScreen(config))
        try:
            if not name:
                raise cause
            await self.agent.switch_model(name)
            self.prepare_model()
        except TreadleError as error:
            self.panes.transcript.add_notice(str(error), "error")

    async def _warn_of_model(self) -> None:
        """Say, once for each model, if the way it was loaded will make it slow."""
        model = self.agent.overview().model
        if model and model.name != self._warned_of_model and self.agent.config.backend_kind.manages_models:
            model = await self.agent.loaded_model()
            if model and model.loaded:
                self._warned_of_model = model.name
                if warning := model_warning(model):
                    self.panes.transcript.add_notice(warning, "warning")

    # The heading, the modes and the welcome.

    def describe(self) -> None:
        """Show what the agent knows without looking at the disk."""
        overview = self.agent.overview()
        self.panes.frame.set_heading(self._model_label(), self._branch, overview.title)
        self.panes.status.set_modes(self._modes())
        if overview.planning != self._shown_planning:
            self._shown_planning = overview.planning
            self.screen.refresh_bindings()
        if overview.model and self.panes.transcript.welcome:
            self._fill_welcome()

    def look_around(self) -> None:
        """Catch up with what a command, or the user in another window, may have changed on disk."""
        in_background(self.screen, self._read_project, replacing="look")

    async def _read_project(self) -> None:
        project = self.agent.project
        self._branch = await asyncio.to_thread(project.branch)
        self.describe()
        self.panes.completions.set_commands(SUMMARIES | await project_commands(self.agent))

    def _model_label(self) -> str:
        model = self.agent.overview().model
        if not model:
            return self.agent.config.model or "no model"
        if model.cloud:
            return f"{model.name} (cloud)"
        return model.name

    def _modes(self) -> list[str]:
        overview = self.agent.overview()
        modes = []
        if overview.planning:
            modes.append("plan mode")
        if overview.approve in _APPROVAL_MODES:
            modes.append(_APPROVAL_MODES[overview.approve])
        if overview.think != "auto":
            modes.append(f"think {overview.think}")
        running = [job for job in self.agent.jobs.list() if job.running]
        if running:
            modes.append(counted(len(running), "job"))
        return modes

    def _fill_welcome(self) -> None:
        """Each fact of the welcome is a value and a remark on it."""
        overview = self.agent.overview()
        strategy = "guided" if overview.protocol_in_use == "plain" else "uses tools"
        model = (self._model_label(), f"{short_count(overview.window)} window, {strategy}")

        instructions = ("none", "/init drafts an AGENTS.md")
        if self.agent.project.instruction_files:
            instructions = (", ".join(self.agent.project.instruction_files), "")

        if self.agent.checks.command:
            check = (self.agent.checks.command, "tests each change")
        elif self.suggested_check:
            check = (f"/check offers {self.suggested_check}", "")
        else:
            check = ("none", "/check sets one")
        self.panes.transcript.greet(Model=[model], Instructions=[instructions], Check=[check])

    async def _show_recent_sessions(self) -> None:
        listing = await asyncio.to_thread(self.agent.sessions.listing)
        here = [meta for meta in listing.sessions.values() if meta.workspace == str(self.agent.root)]
        recent: list[tuple[str, str]] = []
        for meta in here[:_RECENT_SESSIONS]:
            remark = _ago(meta.updated)
            if not recent:
                remark += ", see /sessions"
            recent.append((meta.title, remark))
        self.panes.transcript.greet(Recent=recent)

    async def _offer_check(self) -> None:
        """Offer a check command in a line to read. A question would take the keys of someone who is typing."""
        command = await asyncio.to_thread(self.agent.checks.suggestion)
        if not command:
            return
        self.suggested_check = command
        self.describe()
        if not self.panes.transcript.welcome:
            self.panes.transcript.add_notice(f"`{command}` could test each change before you approve: see /check.")
        await asyncio.to_thread(self.agent.checks.decline)


def _ago(moment: str) -> str:
    elapsed = datetime.now(UTC) - datetime.fromisoformat(moment).astimezone()
    minutes = int(elapsed.total_seconds() // 60)
    for unit, length in (("d", 24 * 60), ("h", 60), ("min", 1)):
        if minutes >= length:
            return f"{minutes // length} {unit} ago"
    return "just now"
