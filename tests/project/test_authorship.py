import random

import pytest

from treadle.project.authorship import Author, Revision, session_part

AUTHORS = {"S": Author.SESSION, "U": Author.USER}


@pytest.mark.parametrize(
    ("committed", "revisions", "expected", "shared"),
    [
        ("abc", "U:xbc S:xyc", "ayc", []),
        ("abc", "S:ayc U:ayz", "ayc", []),
        ("a", "S:as U:asu S:asut", "ast", []),
        ("abcd", "U:acd S:ad", "abd", []),
        ("abcde", "S:aycde U:azcdeu", "azcde", [2]),
        ("abc", "U:aubc S:asbc", "asbc", [2]),
        ("", "S:abc U:axcu", "axc", [1]),
        ("abcd", "U:uabcd S:abcdu", "abcdu", [5]),
        ("abc", "U:ac S:asc", "asc", [2]),
        # The session stashes the user's work, and brings it back.
        ("acde", "U:aude S:acde S:acds S:auds", "acds", []),
        ("acde", "U:ade S:acde S:ade", "acde", []),
        # The session's first change, of b to y, has been committed.
        ("ayc", "U:abc S:ayc U:azc", "ayc", []),
        ("ayc", "U:abcu S:aycu S:abcu", "abc", []),
        ("abc", "U: S:abc U:ac", "abc", []),
    ],
)
def test_each_letter_is_a_line_with_an_author(committed, revisions, expected, shared):
    steps = [Revision(AUTHORS[word[0]], list(word[2:])) for word in revisions.split()]
    part = session_part(list(committed), steps, lambda: set("by"))
    assert ("".join(part.lines), part.shared) == (expected, shared)


def text_of(sections):
    lines = []
    for number, blocks in enumerate(sections):
        lines += [f"class C{number}:\n", f"    number = {number}\n", "\n"]
        for name in blocks:
            lines += [f"    def {name}():\n", "        pass\n", "\n"]
    return lines


@pytest.mark.parametrize("seed", range(200))
def test_work_in_separate_places_is_told_apart_across_commits_and_among_equal_lines(seed):
    chance = random.Random(seed)
    sections = [[f"old{number}"] for number in range(6)]
    owners = [chance.choice([Author.SESSION, Author.USER]) for _ in sections]
    committed = [list(blocks) for blocks in sections]
    lines_of_commits = set()
    revisions = [Revision(Author.USER, text_of(sections))]
    for step in range(12):
        at = chance.randrange(len(sections))
        start = chance.randint(0, len(sections[at]))
        sections[at][start : start + chance.randint(0, 1)] = chance.choice([[], [f"new{step}"], [f"new{step}"]])
        revisions.append(Revision(owners[at], text_of(sections)))
        expected = list(committed)
        for number, owner in enumerate(owners):
            if owner is Author.SESSION:
                expected[number] = list(sections[number])
        part = session_part(text_of(committed), revisions, lambda: lines_of_commits)
        assert (part.lines, part.shared) == (text_of(expected), [])
        if chance.random() < 0.2:
            changed = set(text_of(committed)) ^ set(text_of(expected))
            lines_of_commits.update(changed, ["        pass\n", "\n"])
            committed = expected
