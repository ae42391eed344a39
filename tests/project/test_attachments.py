import pytest

from tests.support.driver import write
from treadle.tools.door import Closed

PNG = b"\x89PNG\r\n\x1a\n\0\0"
LINES = "".join(f"line {n}\n" for n in range(1, 101))
FILES = {"a.py": LINES, "my notes (1).txt": "n", "it's.txt": "i", "src/b.py": "b", "src/deep/c.py": LINES}
FILES |= {"logo.png": PNG, "Shot 9\u202fPM.png": PNG, ".env": "A=1", "../away/o.txt": "o", "../away/p q.png": PNG}


@pytest.mark.parametrize(
    ("prompt", "labels"),
    [
        ("See @a.py:10-40, a.py and @a.py#L50-L60.", ["a.py:10-40", "a.py:50-60"]),
        ("@c.py:7 @a.py:9-3", ["src/deep/c.py:7-7", "a.py:3-9"]),
        ("It fails at a.py:10", ["a.py"]),
        ("List @src/, then @src/deep.", ["src/", "src/deep/"]),
        ("@src/missing.py and src/ and @ and @. and @/", []),
        ("@my notes (1).txt please", ["my notes (1).txt"]),
        ('@"my notes (1).txt":1', ["my notes (1).txt:1-1"]),
        ("TOP/project/my\\ notes\\ \\(1\\).txt what is it?", ["my notes (1).txt"]),
        ("'TOP/project/it'\\''s.txt' 'TOP/project/src' ", ["it's.txt", "src/"]),
        ("file://TOP/project/my%20notes%20(1).txt", ["my notes (1).txt"]),
        ("Rename logo.png and add .env to the list", []),
        ("@logo.png @Shot 9 PM.png @.env", ["logo.png", "Shot 9\u202fPM.png", ".env"]),
        ("@../away/o.txt and TOP/away/p q.png?", ["TOP/away/o.txt", "TOP/away/p q.png"]),
        ("@~/../away/ ", ["TOP/away/"]),
        ('File "TOP/away/o.txt", line 3\n TOP/away/o.txt:3: no\n/bin/sh in TOP/away or ../away/o.txt', []),
        ('File "TOP/project/a.py", line 3\n File "TOP/project/.env", line 1', ["a.py"]),
    ],
)
def test_a_prompt_attaches(project, opened, tmp_path, prompt, labels):
    write(project, FILES)
    started = opened()
    found = started.attachments(prompt.replace("TOP", str(tmp_path)))
    assert [each.label.replace(str(tmp_path), "TOP") for each in found] == labels
    assert [each.asks for each in found] == [label.startswith("TOP") for label in labels]
    assert (started.door.seen_files(), started.door.is_permitted(".env")) == ({}, False)


def test_a_range_sends_and_costs_only_its_lines(project, opened):
    write(project, FILES)
    started = opened()
    assert started.attach("@a.py:10-11", 5000)[0] == ["a.py:\n```\nLines 10-11 of 100:\nline 10\nline 11\n```"]
    assert started.door.saw_only_part("a.py")
    assert [each.tokens for each in started.attachments("@a.py:10-12 @src/deep/c.py")] == [8, len(LINES) // 3]
    assert "has 100 lines" in started.attach("@a.py:200-300", 5000)[2][0].text


def test_a_folder_sends_its_files_if_they_fit_and_else_their_names(project, opened):
    write(project, FILES | {"src/.env": "hunter2", "src/x.bin": b"\0"})
    started = opened()
    assert started.attach("@src/", 300)[0] == ["Files in src/:\nsrc/.env\nsrc/b.py\nsrc/deep/c.py\nsrc/x.bin"]
    [text] = started.attach("@src/", 5000)[0]
    assert ("line 100" in text, "hunter2" in text, set(started.door.seen_files())) == (
        True,
        False,
        {"src/b.py", "src/deep/c.py"},
    )


def test_a_picture_is_known_by_its_bytes(project, opened):
    write(project, {"a.png": b"\xff\xd8\xff\0", "b.png": "text"})
    _, [picture], [notice] = opened().attach("@a.png @b.png", 1000)
    assert (picture.name, picture.media_type, picture.data) == ("a.png", "image/jpeg", b"\xff\xd8\xff\0")
    assert "b.png is not a PNG" in notice.text


def test_an_outside_file_waits_for_the_user_and_nothing_is_seen_meanwhile(project, opened):
    write(project, FILES)
    started, prompt = opened(), "@a.py @../away/o.txt"
    with pytest.raises(Closed) as closed:
        started.attach(prompt, 5000, typed=prompt)
    assert started.door.seen_files() == {}
    assert len(started.attach(prompt, 5000, refused=[closed.value.name])[0]) == 1
    started.door.permit(closed.value.name)
    assert started.attach(prompt, 5000)[0][1].endswith("o.txt:\n```\no\n```")


def test_a_link_with_a_harmless_name_asks(project, opened):
    write(project, FILES)
    (project / "notes.md").symlink_to(".env")
    with pytest.raises(Closed, match="secrets"):
        opened().attach("@notes.md", 1000, typed="@notes.md")


def test_many_files_keep_to_the_limit_and_the_budget(project, opened):
    write(project, {f"f{n}.txt": LINES for n in range(25)})
    texts, _, [notice] = opened().attach(" ".join(f"@f{n}.txt" for n in range(25)), 6000)
    assert (len(texts), notice.text) == (20, "Only the first 20 of 25 files were attached.")
    assert sum(map(len, texts)) < 6200
