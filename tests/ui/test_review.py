import shlex
import sys
import threading
from contextlib import nullcontext

import pytest
from textual import events

from tests.support.driver import contents, write
from tests.support.screen import running
from tests.support.server import Reply, call

OLD = "".join(f"line {n}\r\n" for n in range(30))
NEW = OLD.replace("line 1\r", "first\r").replace("line 28\r", "last\r")
REWRITE = call("write_to_file", path="a.txt", content=NEW.replace("\r", ""))


@pytest.fixture
def file(project, server):
    write(project, {"a.txt": OLD})
    server.play(REWRITE)
    return project / "a.txt"


async def test_hunks_folds_and_views(project, server, file):
    async with running(project, server) as user:
        await user.says("Change @a.txt now")
        await user.sees("y approve", "hunk 1/2", "⋯ 20 unchanged lines")
        await user.press("j", "space")
        for key in "sf":
            await user.sees(lambda: user.panes.review.guard.is_quiet)
            await user.press(key)
        await user.sees("[ ] @@ line 29", "hunk 2/2", lambda: "Conversation" not in user.screen)
        await user.sees(lambda: any("- line 1 " in row and "+ first" in row for row in user.screen.split("\n")))
        await user.sees(lambda: user.panes.review.guard.is_quiet)
        await user.press("o")
        await user.sees(lambda: "unchanged" not in user.screen)
        await user.sees(lambda: user.panes.review.guard.is_quiet)
        await user.press("y")
        await user.sees("in part", "Conversation")
    assert file.read_bytes() == OLD.replace("line 1\r", "first\r").encode()


@pytest.mark.parametrize(
    "saved", [("line 15", "saved"), ("line 1\r", "first\r")], ids=["elsewhere", "one of the hunks"]
)
async def test_an_unticked_hunk_stays_out_when_the_file_is_saved_meanwhile(project, server, file, saved):
    async with running(project, server) as user:
        await user.says("Change @a.txt now")
        await user.reviews("j", "space")
        await user.sees("[ ] @@ line 29")
        file.write_bytes(OLD.replace(*saved).encode())
        await user.sees("Rebased", "[ ] @@ line 29")
        await user.reviews("y")
        await user.sees("Done.")
    assert file.read_bytes() == OLD.replace(*saved).replace("line 1\r", "first\r").encode()


async def test_rejecting_with_a_reason(project, server, file):
    async with running(project, server) as user:
        await user.says("Change @a.txt now")
        await user.reviews("r")
        await user.sees("Tell the model why")
        await user.says("any other name")
        await user.sees("Done.")
    assert "any other name" in server.told
    assert file.read_bytes() == OLD.encode()


async def test_editing_in_place_survives_a_save_on_disk_meanwhile(project, server, file):
    async with running(project, server) as user:
        await user.says("Change @a.txt now")
        await user.reviews("e")
        await user.sees("Edit a.txt")
        await user.types("my ")
        file.write_bytes(OLD.replace("line 15", "saved").encode())
        await user.sees(lambda: "saved" in user.panes.review.view.diffs[0].edit.old_text and user.panes.review.waiting)
        await user.press("ctrl+s")
        await user.sees("edited", "+ my first")
        await user.reviews("y")
        await user.sees("Done.")
    assert file.read_bytes() == NEW.replace("first", "my first").replace("line 15", "saved").encode()


async def test_an_edit_that_can_no_longer_apply_is_set_aside(project, server, file, home):
    async with running(project, server) as user:
        await user.says("Change @a.txt now")
        await user.reviews("e")
        await user.sees("Edit a.txt")
        await user.types("my ")
        await user.press("ctrl+s")
        await user.sees("+ my first")
        file.write_text("all new\n")
        await user.sees("conflicts", "Your edit of a.txt was not applied")
    assert file.read_text() == "all new\n"
    assert b"my first" in next(iter(contents(home / "unapplied").values()))


@pytest.mark.parametrize(
    "keys", [["ctrl+s"], [], ["escape"]], ids=["in the review", "in the editor", "at its question"]
)
async def test_quitting_keeps_what_was_typed_into_a_proposal(project, server, file, home, keys):
    async with running(project, server) as user:
        await user.says("Change @a.txt now")
        await user.reviews("e")
        await user.sees("Edit a.txt")
        await user.types("my ")
        await user.press(*keys)
        await user.sees("+ my first" if keys == ["ctrl+s"] else "Discard what" if keys else "my first")
        await user.app.run_action("quit")
    assert file.read_bytes() == OLD.encode()
    assert [b"my first" in kept for kept in contents(home / "unapplied").values()] == [True]


async def test_the_current_hunk_stays_in_sight_when_the_terminal_shrinks(project, server, file):
    async with running(project, server) as user:
        await user.says("Change @a.txt now")
        await user.reviews("j", "space")
        await user.sees("[ ] @@ line 29")
        await user.pilot.resize_terminal(80, 20)
        await user.sees(lambda: "[ ] @@ line 29" in user.screen and "@@ line 2 " not in user.screen)


async def test_a_running_command_is_no_longer_asked_about(project, server):
    server.play(call("execute_command", command="echo up$((1+1)); sleep 100"))
    async with running(project, server) as user:
        await user.says("Run")
        await user.reviews("y")
        await user.sees("up2", lambda: "Run this command?" not in user.screen)


def editor(monkeypatch, user, script):
    monkeypatch.setenv("VISUAL", shlex.join([sys.executable, "-Sc", f"import sys; path = sys.argv[1]; {script}"]))
    user.app.suspend = nullcontext  # there is no terminal to hand over


async def test_what_the_users_editor_saved_counts_though_it_fails_and_the_file_changes(
    project, server, file, monkeypatch
):
    async with running(project, server) as user:
        saved = OLD.replace("line 15", "saved").encode()
        script = f"open(path, 'ab').write(b'mine\\r\\n'); open({str(file)!r}, 'wb').write({saved!r}); sys.exit(1)"
        editor(monkeypatch, user, script)
        await user.says("Change @a.txt now")
        await user.reviews("E")
        await user.sees("+ mine", lambda: "saved" in user.panes.review.view.diffs[0].edit.old_text, "+ mine")
        await user.reviews("y")
        await user.sees("Done.")
    assert file.read_bytes() == (NEW.replace("line 15", "saved") + "mine\r\n").encode()


async def test_edits_that_are_unusable_or_rejected_are_set_aside(project, server, file, home, monkeypatch):
    async with running(project, server) as user:
        await user.says("Change @a.txt now")
        editor(monkeypatch, user, "open(path, 'wb').write(b'not\\0text')")
        await user.reviews("E")
        await user.sees("Your edit of a.txt")
        await user.reviews("e")
        await user.sees("Edit a.txt")
        await user.types("my ")
        await user.press("ctrl+s")
        await user.sees("+ my first")
        await user.reviews("n")
        await user.sees("Done.")
    assert sorted(contents(home / "unapplied").values()) == [NEW.replace("first", "my first").encode(), b"not\0text"]


async def test_the_files_of_a_reply_are_one_review_and_always_can_be_taken_back(project, server):
    server.play(Reply(calls=[("write_to_file", {"path": name, "content": f"in {name}\n"}) for name in "abc"]))
    async with running(project, server) as user:
        await user.says("Three files")
        await user.sees("Review  3 files  +3 −0", "+ in c")
        await user.reviews("space", "a")
        await user.sees("( ) In this conversation")
        await user.press("down", "enter")
        await user.sees("Done.", "auto-edits")
        await user.press("ctrl+t")
        await user.sees(lambda: "auto-edits" not in user.screen)
    assert set(contents(project)) == {"b", "c"}


async def test_a_review_says_when_one_of_the_replys_writes_failed(project, server, file):
    missed = call("replace_in_file", path="b.txt", old_text="absent", new_text="x")
    server.replies = [Reply(calls=[*REWRITE.calls, *missed.calls])]
    async with running(project, server) as user:
        await user.says("Change @a.txt now")
        await user.sees("Review  1 file", "! Incomplete: the model's change to b.txt failed")


async def test_sentences_and_pastes_at_a_focused_review_reach_the_model_and_answer_nothing(project, server, file, home):
    sentences = ["actually no, wait", "y", "yes but wait", "e", "so far", "j k y", "no"]
    async with running(project, server, pause=0.6) as user:
        await user.says("Change @a.txt now")
        for sentence in sentences:
            await user.sees("y approve")
            await user.says(sentence)
        await user.sees("y approve")
        user.app.post_message(events.Paste("y"))
        await user.sees(lambda: user.panes.prompt.text == "y", "hunk 1/2", "[x] @@ line 29", " 2    - line 1")
        assert file.read_bytes() == OLD.encode()
        await user.press("tab")
        await user.reviews("y")
        await user.sees("Done.")
    told = "\n".join(message["content"] for message in server.chats[-1]["messages"] if message["role"] == "user")
    assert [line for line in told.split("\n") if line in sentences] == sentences
    assert file.read_bytes() == NEW.encode()
    assert not (home / "config.toml").exists()


async def test_a_sentence_runs_no_command_and_a_second_y_answers_nothing(project, server, home, monkeypatch):
    server.play(*(call("execute_command", command=f"touch {name}") for name in ("one", "two")))
    async with running(project, server, pause=0.3) as user:
        await user.says("Run")
        await user.sees("y approve")
        await user.types("actually no, wait")
        await user.sees(lambda: user.panes.prompt.text == "actually no, wait")
        assert (contents(project), user.panes.review.waiting) == ({}, True)
        await user.press("ctrl+c", "tab")
        monkeypatch.setattr("treadle.ui.review.keys.REPEAT_SECONDS", 60)  # a busy machine repeats slowly
        await user.reviews("y", "y")
        await user.sees("$ touch two", lambda: user.panes.review.view.has_focus)
        await user.press("y")
        await user.sees(lambda: user.panes.review.guard.is_quiet)
        assert user.panes.review.waiting
    assert (set(contents(project)), (home / "config.toml").exists()) == ({"one"}, False)


async def test_keys_can_be_rebound_and_a_held_one_answers_one_command(project, server, home, monkeypatch):
    (home / "config.toml").write_text('[keys]\napprove = "t,ctrl+y"\n')
    server.play(*(call("execute_command", command=f"touch {name}") for name in ("one", "two", "three")))
    async with running(project, server) as user:
        await user.says("Run")
        await user.sees("t approve")
        await user.press("t")
        await user.sees("$ touch two", "t approve")
        monkeypatch.setattr("treadle.ui.review.keys.REPEAT_SECONDS", 60)  # a busy machine repeats slowly
        await user.press("ctrl+y")
        await user.sees("$ touch three", lambda: user.panes.review.view.has_focus)
        await user.press("ctrl+y", "ctrl+y")
        assert user.panes.review.waiting
    assert set(contents(project)) == {"one", "two"}


async def test_a_review_never_takes_a_key_meant_for_the_prompt_and_rings_when_unfocused(project, server, file):
    async with running(project, server) as user:
        rung = []
        user.app.bell = lambda: rung.append(True)
        typed = threading.Event()
        server.replies = [lambda _: typed.wait(30) and REWRITE]
        await user.types("Change @a.txt now\nand")
        user.app.app_focus = False
        typed.set()
        await user.sees("hunk 1/2", lambda: rung)
        user.app.app_focus = True
        await user.sees("tab go to the review")
        await user.says(" yes, any name")
        await user.sees("waiting: and yes, any name")
        assert file.read_bytes() == OLD.encode()
        await user.reviews("y")
        await user.sees(lambda: server.told == "and yes, any name")


async def test_a_tab_that_comes_just_after_the_review_took_the_focus_stays_there(project, server, file, monkeypatch):
    monkeypatch.setattr("treadle.ui.main._LATE_TAB_SECONDS", 60)
    async with running(project, server) as user:
        await user.says("Change @a.txt now")
        await user.reviews("tab", "ctrl+l")
        await user.sees("once you have answered")
        assert user.app.focused is user.panes.review.view
        await user.press("tab")
        await user.sees("tab go to the review")


async def test_a_command_is_shown_exactly_and_can_be_edited_or_always_allowed(project, server, home):
    server.play(
        call("execute_command", command="echo a\u200bb\nls"), "One.", *[call("execute_command", command="ls -a")] * 2
    )
    async with running(project, server) as user:
        await user.says("Run")
        await user.sees("$ echo a⟨U+200B⟩b↵")
        await user.reviews("e")
        await user.sees("Edit the command")
        await user.types("touch made #")
        await user.press("ctrl+s")
        await user.sees("$ touch made")
        await user.reviews("y")
        await user.sees("One.")
        await user.idle()
        await user.says("Again")
        await user.reviews("a")
        await user.sees("( ) Everywhere")
        await user.press("down", "down", "down", "enter")
        await user.sees("Done.", "`ls` now run unasked")
    assert (project / "made").exists()
    assert 'allow_commands = ["ls"]' in (home / "config.toml").read_text()


async def test_a_large_file_is_shown_first_and_warned_about_later(project, server):
    write(project, {"big.py": "first = 1\n" + "# padding\n" * 16_000})
    server.play(call("replace_in_file", path="big.py", old_text="first = 1", new_text="first = (1"))
    async with running(project, server) as user:
        await user.says("Change it")
        await user.sees("+ first = (1", "! Syntax error", lambda: "being checked" not in user.screen)
