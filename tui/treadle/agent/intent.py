"""Asking the model what it meant, where the form of its reply does not tell.

Each question is a multiple choice at the end of the conversation, which the server has just read, so it costs a few
dozen tokens. Neither the question nor its answer is saved.
"""

from treadle.agent.asides import choose
from treadle.agent.turn import Turn
from treadle.events import Notice
from treadle.messages import Message
from treadle.protocols.base import Answer, Doubt, Reading

_MEANT = (
    'What was this in your last reply: {subject}? Answer "example" if it only illustrates or quotes something, '
    '"offer" if you asked before making it, "refusal" if you said that you would not make it, or "apply" if you are '
    "making it now."
)
_ONLY_LAST = ' Answer "last" if you are making only the last one.'
_ANSWERS: dict[str, Answer] = {"example": "none", "offer": "none", "refusal": "none", "apply": "all", "last": "last"}
_WANTS_CHANGE = (
    'Was my request before your reply a question about the code ("question") or a request to edit it ("change")?'
)


async def wants_change(turn: Turn) -> bool:
    """Whether the model takes the turn's prompt for a request to change something, and not for a question."""
    return await choose(turn.context, _WANTS_CHANGE, ["question", "change"]) == "change"


async def ask_what_was_meant(turn: Turn, doubt: Doubt) -> Reading:
    """The reading that the model says it meant. The user is told of what is left undone."""
    question = _MEANT.format(subject=doubt.subject)
    if "last" in doubt.readings:
        question += _ONLY_LAST
    options = [option for option, answer in _ANSWERS.items() if answer in doubt.readings]
    # The reply is saved only when it is known what it holds.
    history = [*turn.context.history(), Message("assistant", doubt.reply)]
    option = await choose(turn.context, question, options, history)
    if option is None:
        answer = doubt.presumed
        cause = "The reply may only show it, and the model did not say."
    else:
        answer = _ANSWERS[option]
        cause = "The model says that it only showed it."
    if answer == "none":
        turn.emit(Notice(f"Not carried out: {doubt.subject}. {cause} Ask for it if you want it."))
    return doubt.readings[answer]
