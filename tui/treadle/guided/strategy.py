"""The guided strategy, for a model that cannot drive tools but can rewrite code that it is shown.

treadle finds the code, asks for one code block and merges it. Rules read code and the model reads language: whatever
depends on the meaning of the prompt is a short multiple choice.
"""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from treadle.agent.context import Context
from treadle.agent.turn import Turn
from treadle.errors import ContextOverflow, Refusal
from treadle.events import Activity, Finished
from treadle.guided import wording
from treadle.guided.briefing import Briefing, code_budget, system_message
from treadle.guided.change import draft_change, propose_until_done
from treadle.guided.draft import ChangeDraft
from treadle.guided.excerpts import Place, open_excerpt, show
from treadle.guided.explanation import add_chosen_code, explain
from treadle.guided.merge.excerpt import FileExcerpt
from treadle.guided.recap import past_turns
from treadle.guided.remote import remote_names, run_on_remote
from treadle.guided.repair import quotes_tests, repair, repair_command
from treadle.guided.selection import is_little, rank_places
from treadle.guided.subject import Subject, file_names, subject_of
from treadle.messages import Message, Request, ToolCall, wellformed


async def guide(turn: Turn) -> Finished:
    """Act on the prompt, and then on any that the user has sent meanwhile."""
    log = turn.context.session.log
    changes_before = len(log.applied)
    ending = await _guide_or_give_up(turn)
    while ending.reason in ("done", "unchanged") and await turn.take_steering():
        ending = await _guide_or_give_up(turn)
    if len(log.applied) > changes_before:
        turn.client.choice.record_success(made_change=True)
    return ending


async def _guide_or_give_up(turn: Turn) -> Finished:
    try:
        return await _guide(turn)
    except Refusal as refusal:
        return Finished("unchanged", f"Nothing was changed. {refusal}")
    except ContextOverflow:
        raise turn.too_long() from None


async def asks_for_change(turn: Turn, excerpts: Sequence[FileExcerpt] = ()) -> bool:
    kinds = ["question", "change", "create"]
    return await Briefing(turn, turn.prompt, excerpts).choose(wording.QUESTION_OR_CHANGE, kinds) != kinds[0]


def warming(context: Context, draft: str) -> Request:
    """What the first request is sure to start with. A server cannot be stopped from reading, so this is no guess."""
    door, index = context.project.door, context.project.index
    system = system_message(context, past_turns(context))
    draft = draft[: -len(draft.rsplit(None, 1)[-1])] if draft[-1:].strip() else draft
    with suppress(Refusal):
        places = subject_of(door, index, draft, finished=False).evident if draft.strip() else []
        excerpts = show(door, places, draft, code_budget(context, system, draft))
        # The windows of a long definition depend on words that are still to come.
        certain = all(
            each.shown.issuperset(range(len(each.lines))[place.start_line - 1 : place.end_line])
            for each in excerpts
            for place in places
            if place.path == each.path
        )
        if excerpts and certain:
            return Request([system, Message("user", wellformed(wording.code(excerpts)))])
    return Request([system])


async def _guide(turn: Turn) -> Finished:
    turn.emit(Activity("Finding the code"))
    subject = await asyncio.to_thread(subject_of, turn.door, turn.project.index, turn.prompt)
    command = "" if turn.planning else await asyncio.to_thread(repair_command, turn)
    # The files that a quoted command names are not what the prompt is about.
    briefing = Briefing(turn, turn.prompt) if command and command in turn.prompt else await _briefing(turn, subject)
    turn.emit(Activity("Reading the request"))
    tests = quotes_tests(turn, command)
    narrow = tests or (briefing.excerpts and (subject.evident or not command) and not subject.missing)
    kind = await _kind(briefing, subject, command, wording.QUESTION_OR_CHANGE if narrow else wording.KIND)
    if (kind == "repair" or (tests and kind == "change")) and (ending := await repair(turn, command)):
        return ending
    if kind == "remote":
        return await run_on_remote(briefing)
    if kind == "question":
        briefing, subject = (briefing, subject) if briefing.excerpts else await add_chosen_code(briefing, subject)
        # Asked without the code, a small model takes a wish or a bug report for a question.
        if narrow or turn.planning or not briefing.excerpts or not await asks_for_change(turn, briefing.excerpts):
            return await explain(briefing, subject)
    if kind == "move":
        sources = subject.files[:1] if subject.missing else subject.files
        return await _arrange(turn, "move_file", sources, new_path=_destination(subject))
    if kind == "delete" and (ending := await _delete(briefing, subject)):
        return ending
    if kind == "create" and not subject.missing:
        subject = await _with_file_name(briefing, subject)
    elif kind != "create" and subject.missing and not (subject.files or subject.secrets or subject.evident):
        kind = await _create_or_refuse(briefing, subject.missing[0])
    return await propose_until_done(
        await draft_change(briefing, subject, creating=kind == "create" and bool(subject.missing))
    )


async def _briefing(turn: Turn, subject: Subject) -> Briefing:
    """With the code that is needed whatever the prompt turns out to mean."""
    briefing, places = Briefing(turn, turn.prompt), subject.evident
    if not places and not subject.missing:
        with suppress(Refusal):
            candidates = await rank_places(turn, subject, turn.prompt)
            places = [Place(each.path) for each in candidates] * is_little(turn, candidates)
    return replace(briefing, excerpts=await asyncio.to_thread(show, turn.door, places, turn.prompt, briefing.budget))


async def _kind(briefing: Briefing, subject: Subject, command: str, question: str) -> str:
    """Only the kinds that could be carried out are offered."""
    turn, remotes = briefing.turn, remote_names(briefing.turn)
    possible = {
        "change": not turn.planning,
        "question": True,
        "create": not turn.planning,
        "delete": not turn.planning and (subject.files or subject.named),
        "move": not turn.planning and subject.files and _destination(subject) and not subject.named,
        "repair": command,
        "remote": remotes,
    }
    question = wording.KIND_WITH_REMOTES.format(names=" or ".join(remotes)) if remotes else question
    return await briefing.choose(question, [kind for kind, offered in possible.items() if offered])


def _destination(subject: Subject) -> str:
    return next(iter(subject.missing + [f"{folder}/" for folder in subject.folders]), "")


async def _delete(briefing: Briefing, subject: Subject) -> Finished | None:
    """Whole definitions and files go without the model writing anything. None if only some lines are to go."""
    turn = briefing.turn
    options = {f"delete all of {place.name}": place for place in subject.named[:4] if place.name}
    whole_files = f"delete the whole file {' and '.join(subject.files)}"
    edit = f"edit {subject.named[0].name} and keep it" if options else "edit some lines"
    offered = [edit, *options, *[whole_files] * bool(subject.files and not options)]
    pick = await briefing.choose(wording.one_of(offered), offered)
    if pick == whole_files:
        return await _arrange(turn, "delete_file", subject.files)
    if place := options.get(pick):
        drafting = ChangeDraft(briefing)
        await drafting.remove(open_excerpt(turn.door, place.path), place.name)
        return await propose_until_done(drafting)
    return None


async def _arrange(turn: Turn, tool: str, paths: list[str], **arguments: str) -> Finished:
    for path in paths:
        result = await turn.call(ToolCall(tool, {"path": path, **arguments}))
        if result.status == "failed":
            raise Refusal(result.text)
    return Finished("done")


async def _with_file_name(briefing: Briefing, subject: Subject) -> Subject:
    """The model names the new file. If it names one that exists, the request was for a change after all."""
    name = await briefing.fill(wording.FILE_NAME, {"type": "string", "maxLength": 60})
    return replace(subject, missing=list(file_names(briefing.turn.door, str(name)))[:1])


async def _create_or_refuse(briefing: Briefing, path: str) -> str:
    if path not in briefing.request.partition("\n")[0]:
        return "change"
    options = [f"create the new file {path}", f"edit the existing file {path}"]
    if await briefing.choose(wording.one_of(options), options) == options[1]:
        raise Refusal(f"There is no file {path}. Check its name, or ask to create it.")
    return "create"
