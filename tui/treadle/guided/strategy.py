"""A guided turn: finding out what kind of request the prompt is, and handing it on.

The code that the prompt surely means is shown first, and the model then chooses the kind. Moving and deleting need no
code from the model, and are done here.
"""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from treadle.agent.context import Context
from treadle.agent.turn import Turn
from treadle.code.languages import suffix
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
from treadle.guided.repair.command import Offered, offer, repair_command
from treadle.guided.repair.failing_command import repair
from treadle.guided.route import announce, is_for_repair, is_worth_offering, offer_quoted_tests, with_result
from treadle.guided.selection import is_little, rank_places
from treadle.guided.subject import Subject, new_file_names, subject_of
from treadle.messages import Message, Request, ToolCall, wellformed

_MAX_DELETION_OPTIONS = 4


async def guide(turn: Turn) -> Finished:
    """Acts on the prompt, and then on any that the user has sent meanwhile."""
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
        return await _dispatch(turn)
    except Refusal as refusal:
        return Finished("unchanged", f"Nothing was changed. {refusal}")
    except ContextOverflow:
        raise turn.too_long() from None


async def asks_for_change(turn: Turn, excerpts: Sequence[FileExcerpt] = ()) -> bool:
    briefing = Briefing(turn, turn.prompt, excerpts)
    return await briefing.choose(wording.QUESTION_OR_CHANGE, ["question", "change", "create"]) != "question"


def warming(context: Context, typed: str) -> Request:
    """What the first request is sure to start with. A server cannot be stopped from reading, so this is no guess."""
    door, index = context.project.door, context.project.index
    system = system_message(context, past_turns(context))
    words = _without_unfinished_word(typed)
    if not words.strip():
        return Request([system])
    with suppress(Refusal):
        places = subject_of(door, index, words, finished=False).evident
        excerpts = show(door, places, words, code_budget(context, system, words))
        # The windows of a long definition depend on words that are still to come.
        if excerpts and all(_shows_whole_places(excerpt, places) for excerpt in excerpts):
            return Request([system, Message("user", wellformed(wording.code(excerpts)))])
    return Request([system])


def _without_unfinished_word(typed: str) -> str:
    if not typed or typed[-1].isspace():
        return typed
    return typed.removesuffix(typed.split()[-1])


def _shows_whole_places(excerpt: FileExcerpt, places: list[Place]) -> bool:
    return all(excerpt.shown.issuperset(place.rows(excerpt)) for place in places if place.path == excerpt.path)


async def _dispatch(turn: Turn) -> Finished:
    turn.emit(Activity("Finding the code"))
    subject = await asyncio.to_thread(subject_of, turn.door, turn.project.index, turn.prompt)
    test_command = "" if turn.planning else await asyncio.to_thread(repair_command, turn)
    wanted, turn.wanted_route = turn.wanted_route, None
    if wanted == "repair":
        return await _repair_as_told(turn, test_command)
    offered = None if wanted == "change" else await offer_quoted_tests(turn, test_command)
    briefing = Briefing(turn, turn.prompt)
    # The files that a quoted command names are not what the prompt is about.
    if not test_command or test_command not in turn.prompt:
        briefing = await _add_evident_code(briefing, subject)
    if wanted == "answer":
        return await _answer_question(briefing, subject, offered, kind_is_sure=True)
    if wanted == "change":
        announce(turn, "change")
        return await _change(briefing, subject)
    return await _take_by_kind(briefing, subject, test_command, offered)


async def _repair_as_told(turn: Turn, test_command: str) -> Finished:
    if not test_command:
        raise Refusal("A repair needs a command that fails. Quote one in backticks, or set one with /check.")
    offered = await offer(turn, test_command)
    announce(turn, "repair", offered)
    return await repair(turn, offered)


async def _take_by_kind(briefing: Briefing, subject: Subject, test_command: str, offered: Offered | None) -> Finished:
    """The model says what kind of request the prompt is. `offered` is the test command, if it has been offered."""
    turn = briefing.turn
    turn.emit(Activity("Reading the request"))
    about_shown_code = _is_about_shown_code(briefing, subject, test_command)
    question = wording.QUESTION_OR_CHANGE if about_shown_code else wording.KIND
    kind = await _choose_kind(briefing, subject, test_command, wording.EXPLANATION_OR_EDIT if offered else question)
    is_repair = False
    if offered:
        is_repair = await is_for_repair(briefing, offered, kind)
    elif await is_worth_offering(briefing, subject, test_command, kind):
        offered = await offer(turn, test_command)
        is_repair = offered.has_failed or (kind == "repair" and await is_for_repair(briefing, offered, kind))
    if offered and is_repair:
        announce(turn, "repair", offered)
        return await repair(turn, offered)
    if kind == "remote":
        return await run_on_remote(briefing)
    if kind == "question":
        return await _answer_question(briefing, subject, offered, kind_is_sure=about_shown_code or bool(offered))
    announce(turn, "change", offered)
    return await _make_change(briefing, subject, kind)


async def _make_change(briefing: Briefing, subject: Subject, kind: str) -> Finished:
    if kind == "move":
        return await _move(briefing.turn, subject)
    if kind == "delete":
        return await _delete(briefing, subject)
    if kind == "create":
        return await _create(briefing, subject)
    return await _change(briefing, subject)


async def _add_evident_code(briefing: Briefing, subject: Subject) -> Briefing:
    """Shows the code that is needed whatever the prompt turns out to mean. Of a very small project, that is all."""
    turn = briefing.turn
    places = subject.evident
    if not places and not subject.missing:
        with suppress(Refusal):
            candidates = await rank_places(turn, subject, turn.prompt)
            if is_little(turn, candidates):
                places = [Place(each.path) for each in candidates]
    return replace(briefing, excerpts=await asyncio.to_thread(show, turn.door, places, turn.prompt, briefing.budget))


def _is_about_shown_code(briefing: Briefing, subject: Subject, test_command: str) -> bool:
    if not briefing.excerpts or subject.missing:
        return False
    return bool(subject.evident) or not (test_command or subject.possible_files)


async def _choose_kind(briefing: Briefing, subject: Subject, test_command: str, question: str) -> str:
    """Only the kinds that could be carried out are offered."""
    kinds = ["question"]
    if not briefing.turn.planning:
        kinds = ["change", "question", "create"]
        if subject.files or subject.named:
            kinds.append("delete")
        if subject.files and _destination(subject) and not subject.named:
            kinds.append("move")
    if test_command:
        kinds.append("repair")
    remotes = remote_names(briefing.turn)
    if remotes:
        question = wording.KIND_WITH_REMOTES.format(names=" or ".join(remotes))
        return await briefing.choose(question, [*kinds, "remote"])
    return await briefing.choose(question, kinds)


async def _answer_question(
    briefing: Briefing, subject: Subject, offered: Offered | None, kind_is_sure: bool
) -> Finished:
    turn = briefing.turn
    briefing = with_result(briefing, offered)
    if not briefing.excerpts:
        briefing, subject = await add_chosen_code(briefing, subject)
    # Asked without the code, a small model takes a wish or a bug report for a question.
    worth_asking_again = briefing.excerpts and not kind_is_sure and not turn.planning
    if worth_asking_again and await asks_for_change(turn, briefing.excerpts):
        announce(turn, "change")
        return await _change(briefing, subject)
    announce(turn, "answer", offered)
    return await explain(briefing, subject)


def _destination(subject: Subject) -> str:
    """Where a move would go: the first new name in the prompt, or else its first folder."""
    folders = [f"{folder}/" for folder in subject.folders]
    return next(iter(subject.missing + subject.possible_files + folders), "")


async def _move(turn: Turn, subject: Subject) -> Finished:
    destination = _destination(subject)
    sources = subject.files if destination.endswith("/") else subject.files[:1]
    return await _call_for_each(turn, "move_file", sources, new_path=destination)


async def _delete(briefing: Briefing, subject: Subject) -> Finished:
    """Whole definitions and files go without the model writing anything. Deleting some lines is a change."""
    turn = briefing.turn
    definitions = {f"delete all of {each.name}": each for each in subject.named[:_MAX_DELETION_OPTIONS] if each.name}
    whole_files = f"delete the whole file {' and '.join(subject.files)}"
    if definitions:
        options = [f"edit {subject.named[0].name} and keep it", *definitions]
    elif subject.files:
        options = ["edit some lines", whole_files]
    else:
        return await _change(briefing, subject)
    pick = await briefing.choose(wording.one_of(options), options)
    if pick == whole_files:
        return await _call_for_each(turn, "delete_file", subject.files)
    if pick not in definitions:
        return await _change(briefing, subject)
    place = definitions[pick]
    draft = ChangeDraft(briefing)
    draft.remove(open_excerpt(turn.door, place.path), place.name)
    return await propose_until_done(draft)


async def _call_for_each(turn: Turn, tool: str, paths: list[str], **arguments: str) -> Finished:
    for path in paths:
        result = await turn.call(ToolCall(tool, {"path": path, **arguments}))
        if result.status == "failed":
            raise Refusal(result.text)
    return Finished("done")


async def _create(briefing: Briefing, subject: Subject) -> Finished:
    """Unless the prompt surely names the new file, the model does. If that one exists, a change was meant."""
    if not subject.missing:
        answer = await briefing.fill(wording.FILE_NAME, {"type": "string", "maxLength": 60})
        names = new_file_names(briefing.turn.door, str(answer))
        if names:
            subject = _with_new_file(subject, names[0])
    return await propose_until_done(await draft_change(briefing, subject, creating=bool(subject.missing)))


def _with_new_file(subject: Subject, path: str) -> Subject:
    """Once `a.ex` is known to be a file's name, so is the prompt's `b.ex`."""
    alike = [each for each in subject.possible_files if each != path and suffix(each) == suffix(path)]
    return replace(subject, missing=[path, *alike])


async def _change(briefing: Briefing, subject: Subject) -> Finished:
    """A request that names nothing but a file that does not exist may be for that file after all."""
    first_line = briefing.request.partition("\n")[0]
    new_names = subject.missing or subject.possible_files
    names_only_new_files = new_names and not (subject.files or subject.secrets or subject.evident)
    creating = False
    if names_only_new_files and new_names[0] in first_line:
        creating = await _asks_for_new_file(briefing, new_names[0], is_surely_a_file=bool(subject.missing))
    if creating and not subject.missing:
        subject = _with_new_file(subject, new_names[0])
    return await propose_until_done(await draft_change(briefing, subject, creating))


async def _asks_for_new_file(briefing: Briefing, name: str, is_surely_a_file: bool) -> bool:
    create = f"create the new file {name}"
    options = ["edit the existing code", create]
    if is_surely_a_file:
        options = [create, f"edit the existing file {name}"]
    if await briefing.choose(wording.one_of(options), options) == create:
        return True
    if is_surely_a_file:
        raise Refusal(f"There is no file {name}. Check its name, or ask to create it.")
    return False
