"""This matters most on bash 3.2, which macOS has."""

from treadle.shell.bash import run_bash


async def test_watching_a_pipe_leaves_its_exit_codes_to_the_command(project):
    said = []
    await run_bash('(exit 3) | cat; echo "${PIPESTATUS[0]}"', project, 30, said.append)
    assert b"".join(said) == b"3\n"
