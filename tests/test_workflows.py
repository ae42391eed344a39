"""A withdrawn prompt in `treadle run`, the cache in `/context`, and a guided change that is sent back."""

import json
import signal
import subprocess

from tests.support.commands import until
from tests.support.driver import TREADLE, Driver, write
from tests.support.guided import CALC, FIXED, Respondent, block
from tests.support.server import ModelServer, OllamaHandler, Reply
from treadle.commands import run_slash
from treadle.events import Decision
from treadle.headless import ShellUser, TextOutput
from treadle.slash import parse_slash


async def test_a_run_that_is_interrupted_unanswered_says_that_its_prompt_is_withdrawn(project, server):
    server.play(Reply(ending="hang"))
    command = [TREADLE, "run", "--json", "--host", server.url, "Delete the docs"]
    with subprocess.Popen(command, cwd=project, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
        await until(lambda: server.chats)
        process.send_signal(signal.SIGINT)
        events = [json.loads(line) for line in process.stdout]
    assert {"type": "withdrawn", "prompt": "Delete the docs"} in events
    assert events[-1]["reason"] == "stopped"


class CachingHandler(OllamaHandler):
    def send(self, value):
        if value.get("done"):
            value |= {"prompt_eval_count": 2000, "prompt_eval_cached_count": 1500}
        super().send(value)


async def test_context_says_how_much_came_from_the_cache(project, capsys):
    with ModelServer(handler=CachingHandler) as server:
        async with Driver(project, server) as driver:
            await driver.ask()
            await run_slash(driver.agent, parse_slash("/context"), ShellUser(TextOutput()))
    assert "2,000 tokens, of which 1,500 (75%) came from the server's cache" in capsys.readouterr().out


async def test_a_guided_change_that_is_sent_back_is_proposed_again(project, server):
    write(project, {"calc.py": CALC})
    server.otherwise = model = Respondent()
    model.says(block(CALC.replace("-", "*")), block(FIXED), picks=["change"])
    async with Driver(project, server, whole_sets=True, protocol="plain") as driver:
        driver.decisions = [Decision(False, mend=True)]
        await driver.ask("Make add in calc.py add")
    assert (len(driver.proposals), (project / "calc.py").read_text()) == (2, FIXED)


async def test_a_guided_model_hears_what_treadle_passes_on_between_turns(project, server):
    server.otherwise = Respondent()
    async with Driver(project, server, protocol="plain") as driver:
        await driver.ask("What is this?")
        driver.agent.tell_model("The hook said: line too short")
        await driver.ask("Why did that fail?")
    assert "line too short" in str(server.chats[-1])
