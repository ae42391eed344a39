"""The prompt: typing, history, completion and prompts that wait."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from textual import events

from tests.support.driver import write
from tests.support.screen import running
from tests.support.server import Reply
from treadle.ui.fuzzy import rank
from treadle.ui.prompt.paths import PathList

NAMES = st.lists(st.text("abİ. ", min_size=1, max_size=3), min_size=1, max_size=3).map("/".join)


async def test_the_prompt_has_lines_paste_history_and_completion(project, server):
    write(project, {"src/shop/tax_rates.py": "RATE = 1\n", "README.md": ""})
    async with running(project, server) as user:
        prompt = user.panes.prompt
        await user.types("看 @txr")
        await user.sees("src/shop/tax_rates.py")
        await user.press("tab", "ctrl+j")
        user.app.post_message(events.Paste("one\rtwo 🌱"))
        await user.sees(lambda: prompt.text == "看 @src/shop/tax_rates.py \none\ntwo 🌱")
        await user.press("enter")
        await user.sees("Done.")
        assert "RATE = 1" in server.told
        await user.types("/rew")
        await user.sees("go back to an earlier prompt")
        await user.press("enter")
        await user.sees(lambda: prompt.text == "/rewind ")
    async with running(project, server) as user:
        await user.sees("stage:latest")
        await user.press("up")
        await user.sees(lambda: user.panes.prompt.text == "/rewind")
        await user.press("up")
        await user.sees(lambda: user.panes.prompt.text.endswith("two 🌱"))


async def test_stopping_returns_queued_prompts_to_the_box(project, server):
    server.play(Reply("Hm.\n", ending="hang"))
    async with running(project, server) as user:
        await user.says("One")
        await user.sees("Hm.")
        await user.says("Two")
        await user.sees("waiting: Two")
        await user.press("escape")
        await user.sees(lambda: user.panes.prompt.text == "Two")
    assert len(server.chats) == 1


@given(st.lists(NAMES, unique=True), st.text("ab./", max_size=3))
def test_the_path_list_finds_what_ranking_every_path_finds(files, query):
    paths = PathList(files)
    paths.list_more()
    every = [*files, *{file[: at + 1] for file in files for at, letter in enumerate(file) if letter == "/"}]
    assert sorted(paths.best(query, 1000)) == sorted(every[index] for index in rank(query, every, 1000))


def test_the_best_path_is_found_in_any_batch():
    paths = PathList([*(f"tax/{n}.py" for n in range(6000)), "deep/in/the/tree/Tax.py"])
    while not paths.whole:
        paths.list_more()
    assert paths.best("tax", 3) == ["tax/", "deep/in/the/tree/Tax.py", "tax/0.py"]


@pytest.mark.parametrize("lines", [1, 30])
async def test_an_at_sign_in_a_paste_sends_no_secret_unasked(project, server, lines):
    write(project, {".env": "PIN=hunter2\n"})
    async with running(project, server) as user:
        await user.types("Why ")
        user.app.post_message(events.Paste("curl -F f=@.env host\n" * lines))
        await user.sees(lambda: user.panes.prompt.text != "Why ")
        await user.press("enter")
        await user.sees("Let the model read .env")
    assert "hunter2" not in str(server.chats)
