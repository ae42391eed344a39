"""The marks that end a sentence, in the scripts that models write."""

COLONS = (":", "：", "﹕", "፦", "៖")
QUESTION_MARKS = ("?", "？", "؟", "፧")
SENTENCE_ENDS = (".", "!", "。", "！", "।", "۔", "።", "։", *COLONS, *QUESTION_MARKS)


def ends_in(text: str, marks: tuple[str, ...]) -> bool:
    """Whether one of `marks` ends `text`, apart from blanks and Markdown's emphasis, as in `**Next:**`."""
    return text.rstrip(" \t\r\n*_").endswith(marks)
