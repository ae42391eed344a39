"""The real process, killed and starved. KILLS=200 runs the long form."""

import json
import os
import random
import resource
import subprocess
import time
from contextlib import closing

import pytest

from tests.support.driver import TREADLE, contents, treadle, write
from tests.support.server import Reply, call
from treadle.journal.history import History
from treadle.journal.journal import Journal
from treadle.sessions.store import SessionStore
from treadle.workspace.folder import Workspace

KILLS = int(os.environ.get("KILLS", "2"))
VERSIONS = [f"version {number}\n" + "filler line\n" * 30_000 for number in range(5)]
TALK = " ".join(f"word{number}" for number in range(60))


def start(server, project):
    command = [TREADLE, "run", "--json", "--host", server.url, "--approve", "edits", "Count up."]
    return subprocess.Popen(command, cwd=project, stdout=subprocess.PIPE, text=True)


def reopened(home, project):
    store = SessionStore(home / "sessions")
    listing = store.listing()
    assert listing.problems == []
    session = store.open(*listing.sessions)
    journal = Journal(session, Workspace(project))
    journal.close_open_calls("Killed")
    return session, journal


@pytest.mark.parametrize("seed", range(KILLS))
def test_kill_9_at_any_moment_loses_nothing(seed, server, project, home):
    write(project, {"a.txt": VERSIONS[0]})
    for number in range(4):
        edit = {"path": "a.txt", "old_text": f"version {number}", "new_text": f"version {number + 1}"}
        server.play(Reply(TALK, calls=[("replace_in_file", edit)], rate=400, piece=40))
    server.play(Reply(TALK, ending="hang"))
    chance = random.Random(seed)
    # Each of these events is followed by streaming, saving or writing; the pause moves the kill about inside that.
    trigger, count = chance.choice(["asking", "text", "replied", "call_started", "call_started"]), chance.randint(1, 4)
    seen = []
    with start(server, project) as process:
        while sum(event["type"] == trigger for event in seen) < count:
            seen.append(json.loads(process.stdout.readline()))
        time.sleep(chance.random() * chance.choice([0.004, 0.03, 0.12]))
        process.kill()
        seen += [json.loads(line) for line in process.stdout if line.endswith("\n")]

    session, journal = reopened(home, project)
    with closing(session):
        messages = session.log.messages
        assert session.log.prompts[0][1] == "Count up."
        finished = [message for message in messages if message.role == "assistant" and not message.partial]
        assert len(finished) >= sum(event["type"] == "replied" for event in seen)
        results = [message for message in messages if message.role == "tool"]
        assert len(results) == sum(len(message.calls) for message in messages)
        written = sum(result.status == "ok" for result in results)
        assert written >= sum(event["type"] == "call_finished" for event in seen)
        assert contents(project) == {"a.txt": VERSIONS[written].encode()}
        History(journal).rewind(0, conversation=False)
        assert contents(project) == {"a.txt": VERSIONS[0].encode()}


def test_kill_9_keeps_the_reply_in_progress(server, project, home):
    server.play(Reply(TALK + "\n", thinking="First this.", ending="hang"))
    with start(server, project) as process:
        while not any(b"word59" in file.read_bytes() for file in home.glob("sessions/[!.]*/meta.json")):
            assert process.poll() is None
            time.sleep(0.05)
        process.kill()
    session, _ = reopened(home, project)
    with closing(session):
        last = session.log.messages[-1]
    assert (last.content.strip(), last.thinking, last.partial) == (TALK, "First this.", True)


@pytest.mark.parametrize(
    "reply",
    [
        Reply(" ".join(map(str, range(9000))), piece=5000),
        call("replace_in_file", path="a.txt", old_text="n 0", new_text="n 1"),
    ],
    ids=["saving a message", "changing a file"],
)
def test_a_full_disk_gives_a_message_and_leaves_old_data_whole(server, project, home, reply):
    write(project, {"a.txt": VERSIONS[0]})
    run = ("run", "--host", server.url, "--approve", "edits")
    treadle(*run, "First", cwd=project)
    server.play(reply)

    def no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    failed = treadle(*run, "--continue", "Second", cwd=project, preexec_fn=no_room)
    assert (failed.returncode, "disk space" in failed.stderr, "Traceback" in failed.stderr) == (1, True, False)
    assert contents(project) == {"a.txt": VERSIONS[0].encode()}
    session, _ = reopened(home, project)
    with closing(session):
        assert [message.content for message in session.log.messages[1:4]] == ["First", "Done.", "Second"]
