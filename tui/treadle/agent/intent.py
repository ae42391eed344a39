"""Asking the model what it meant, where the form of its reply does not tell.

Each question is a multiple choice at the end of the conversation, which the server has just read, so it costs a few
dozen tokens. Neither the question nor its answer is saved. A small model may say that it meant a mere example, so its
word counts only for an edit, and not if its reply ends by asking something. The rest is put to the user as well.
"""

from treadle.agent.asides import choose
from treadle.agent.turn import Turn
from treadle.events import ActionProposal, Notice
from treadle.messages import READING_KINDS, Message
from treadle.protocols.base import Ambiguity, Answer, Reading
from treadle.protocols.punctuation import QUESTION_MARKS, ends_in

_MEANT = (
    'What was this in your last reply: {subject}? Answer "example" if it only illustrates or quotes something, '
    '"offer" if you asked before making it, "refusal" if you said that you would not make it, or "apply" if you are '
    "making it now."
)
_ONLY_LAST = ' Answer "last" if you are making only the last one.'
_ANSWERS: dict[str, Answer] = {"example": "none", "offer": "none", "refusal": "none", "apply": "all", "last": "last"}
_UNTRUSTED = "The reply may only show this, and a model of this size cannot be relied on to say."
_BELIEVED_KINDS = (*READING_KINDS, "write", "edit")
_WANTS_CHANGE = (
    'Was my request before your reply a question about the code ("question") or a request to edit it ("change")?'
)


def question_about(ambiguity: Ambiguity) -> tuple[str, list[str]]:
    """The question, and the options from which the model chooses."""
    question = _MEANT.format(subject=ambiguity.subject)
    if "last" in ambiguity.readings:
        question += _ONLY_LAST
    options = [option for option, answer in _ANSWERS.items() if answer in ambiguity.readings]
    return question, options


async def wants_change(turn: Turn) -> bool:
    """Whether the model takes the turn's prompt for a request to change something, and not for a question."""
    return await choose(turn.context, _WANTS_CHANGE, ["question", "change"]) == "change"


async def ask_what_was_meant(turn: Turn, ambiguity: Ambiguity) -> Reading:
    """The reading that the model says it meant. The user is told of what is left undone."""
    question, options = question_about(ambiguity)
    # The reply is saved only when it is known what it holds.
    history = [*turn.context.history(), Message("assistant", ambiguity.reply)]
    option = await choose(turn.context, question, options, history)
    if option is None:
        answer = ambiguity.presumed
        cause = "The reply may only show it, and the model did not say."
    else:
        answer = _ANSWERS[option]
        cause = "The model says that it only showed it."
    needs_the_user = answer != "none" and not _is_believed(turn, ambiguity, answer)
    if needs_the_user and not await turn.is_allowed(ActionProposal(f"Go on with {ambiguity.subject}", _UNTRUSTED)):
        answer = "none"
        cause = "The reply may only show it, and it was not approved."
    if answer == "none":
        turn.emit(Notice(f"Not carried out: {ambiguity.subject}. {cause} Ask for it if you want it."))
    return ambiguity.readings[answer]


def _is_believed(turn: Turn, ambiguity: Ambiguity, answer: Answer) -> bool:
    """Whether the model's `answer` is enough to carry out what it says that it meant."""
    if not turn.client.choice.is_small:
        return True
    believed = [tool.spec.name for tool in turn.tools if tool.spec.kind in _BELIEVED_KINDS]
    only_edits = all(call.name in believed for call in ambiguity.readings[answer].calls)
    may_be_an_offer = ends_in(ambiguity.reply, QUESTION_MARKS)
    return only_edits and not may_be_an_offer
