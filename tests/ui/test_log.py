"""The log: following, folding, searching and copying."""

from textual.geometry import Offset
from textual.selection import Selection

from tests.support.driver import write
from tests.support.screen import running, saved_session
from tests.support.server import Reply
from treadle.replay import replay
from treadle.sessions.store import SessionStore
from treadle.ui.log.entries import past_blocks


async def test_outside_text_is_shown_and_never_obeyed(project, server):
    hostile = "[/x] list[int] Vec<String> <b>hi</b> &lt; \x1b]52;c;aGk=\x07 [a](x%1B) __init__"
    server.play(Reply(hostile, [("write_to_file", {"path": "[b]\x1b.txt", "content": hostile})]))
    async with running(project, server, (200, 30)) as user:
        await user.says("[/oops] hello")
        await user.sees("y approve", "· [/oops] hello", "A [b]␛.txt")
        assert user.screen.count("[/x] list[int] Vec<String> <b>hi</b> &lt; ␛]52;c;aGk=␇") == 2
        assert ("\x1b" in user.screen, user.screen.count("__init__")) == (False, 2)


async def test_the_log_follows_until_the_user_scrolls_up(project, server):
    server.play(Reply("".join(f"row {n}.\n" for n in range(200)), ending="hang", piece=500))
    async with running(project, server) as user:
        await user.says("Talk")
        await user.sees("row 199.")
        await user.press("pageup")
        await user.sees(lambda: "row 199." not in user.screen)
        top = user.screen.split("\n")[2][:30]
        await user.press("escape")
        await user.idle()
        assert (user.screen.split("\n")[2][:30], "Stopped" in user.screen) == (top, False)
        await user.press("pagedown", "pagedown")
        await user.sees("Stopped")


async def test_thinking_and_results_open_on_request(project, server):
    write(project, {"a.txt": "the file's words\n"})
    server.play(Reply("Reading.", [("read_file", {"path": "a.txt"})], "private musing"))
    async with running(project, server) as user:
        await user.says("Look")
        await user.sees("Done.", "▸ Thought")
        assert "musing" not in user.screen
        assert "file's words" not in user.screen
        await user.press("tab", "enter", "k", "enter")
        await user.sees("the file's words", "private musing")


async def test_a_long_session_is_laid_out_lazily_and_can_be_searched_and_copied(project, server, home):
    texts = [f"message {n} " + "with many words " * 12 for n in range(2000)]
    name = saved_session(home, project, *texts[:-1], "Use this:\n```py\nx = 1\n```")
    async with running(project, server, session=SessionStore(home / "sessions").open(name)) as user:
        log = user.panes.transcript
        await user.sees("x = 1")
        assert sum(block.rows is not None for block in log.blocks) < 100
        await user.says("/copy code")
        await user.sees(lambda: user.app.clipboard == "x = 1\n")
        await user.says("/find MESSAGE 100")
        await user.sees("message 1009 ")
        await user.press(*"n" * 10)
        await user.sees("message 100 ")
        await user.press("home")
        await user.sees("› message 0")
        user.app.screen.selections = {log: Selection(Offset(0, 0), Offset(200, 2))}
        await user.press("ctrl+c")
        await user.sees(lambda: user.app.clipboard == texts[0])
        await user.press(*"hi")
        await user.sees(lambda: user.panes.prompt.text == "hi")


async def test_a_blank_line_parts_a_replys_words_from_its_calls(project, server):
    server.play(Reply("Let me look.", calls=[("list_files", {"path": "."})]))
    async with running(project, server, (80, 24)) as user:
        await user.says("Look")
        await user.idle()
        live = [
            row.text for at in range(len(user.panes.transcript.blocks)) for row in user.panes.transcript.rows_of(at)
        ]
        assert [row[:6] for row in live] == ["› Look", "", "Let me", "", "● list", "", "Done."]
        agent = user.app.main.conversation.agent
        saved = agent.messages()
        blocks = past_blocks(replay(saved, agent.describe))
        assert list(map(type, blocks)) == list(map(type, user.panes.transcript.blocks))
