"""The installed command in a real pseudo-terminal."""

import os
import time

import pexpect
import pyte


class Terminal:
    def __init__(self, command, *arguments, cwd, **environment):
        self.screen = pyte.Screen(120, 40)
        self.stream = pyte.ByteStream(self.screen)
        self.raw = b""
        env = os.environ | {"TERM": "xterm-256color", **environment}
        self.child = pexpect.spawn(str(command), list(arguments), cwd=cwd, env=env, dimensions=(40, 120))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        try:
            self.child.close(force=True)
        except pexpect.ExceptionPexpect:
            # It has been sent SIGKILL, but pexpect gives it only a tenth of a second to die.
            self.child.wait()
            self.child.close()

    def sees(self, words):
        deadline = time.monotonic() + 60
        while words not in (text := "\n".join(self.screen.display)):
            assert time.monotonic() < deadline, f"never saw {words!r} in:\n{text}"
            try:
                data = self.child.read_nonblocking(1 << 16, timeout=1)
            except pexpect.TIMEOUT:
                continue
            self.raw += data
            self.stream.feed(data)

    def types(self, keys):
        self.child.send(keys)

    def quit(self):
        self.types("\x11")
        self.child.expect(pexpect.EOF, timeout=60)
        self.child.close()
        return self.child.exitstatus


def approve_and_come_back(command, project, server):
    """The main story: ask, approve, reject, quit, and carry on."""
    from tests.support.server import call

    server.play(call("write_to_file", path="index.html", content="<h1>Hi</h1>\n"), "Made \x1b]52;c;aGk=\x07 it.")
    server.play(call("write_to_file", path="index.html", content="<h1>Bye</h1>\n"), "Left it.")
    with Terminal(command, "--host", server.url, cwd=project) as terminal:
        terminal.sees("Ask, or /")
        for prompt, key, answer in (("Make a page\r", "y", "␇ it."), ("Change it\r", "n", "Left it.")):
            terminal.types(prompt)
            terminal.sees("y approve")
            terminal.types(key)
            terminal.sees(answer)
        assert b"\x1b]52" not in terminal.raw
        assert terminal.quit() == 0
    assert (project / "index.html").read_text() == "<h1>Hi</h1>\n"
    with Terminal(command, "--host", server.url, "--continue", cwd=project) as terminal:
        terminal.sees("Left it.")
        terminal.types("Thanks\r")
        terminal.sees("Done.")
    assert "Make a page" in str(server.chats[-1])
