"""The dialog that lists saved sessions."""

from tests.support.screen import running, saved_session
from treadle.sessions.store import SessionStore


async def test_the_switcher_searches_previews_renames_forks_and_deletes(project, server, home):
    store = SessionStore(home / "sessions")
    here = saved_session(home, project, "Fix the oven", "The thermostat was loose.")
    saved_session(home, "/elsewhere", "Paint the shed", "Green.")
    (store.folder / saved_session(home, project, "Broken") / "meta.json").write_text("{")
    async with running(project, server) as user:
        await user.press("ctrl+r")
        await user.sees("in elsewhere", "The thermostat was loose.", "is damaged")
        await user.types("thermostat")
        await user.sees(lambda: "Fix the oven" in user.screen and "Paint the shed" not in user.screen)
        await user.press("ctrl+e")
        await user.sees("Rename")
        await user.says("Kiln")
        await user.sees("  Kiln")
        await user.press("ctrl+f")
        await user.sees(lambda: len(store.listing().sessions) == 3)
        await user.press("ctrl+u")
        await user.sees("Fork of Kiln")
        await user.says("fork")
        await user.sees("· Fork of Kiln")
        await user.press("ctrl+r")
        await user.sees("Paint the shed")
        await user.press("ctrl+d")
        await user.sees("Delete “Fork of Kiln”")
        await user.press("y")
        await user.sees(lambda: len(store.listing().sessions) == 2)
        await user.press("escape")
        await user.sees(lambda: "thermostat" not in user.screen)
    assert store.listing().sessions[here].title == "Kiln"
