"""How often a real model says rightly whether it meant a call or a patch.

    python -m tests.bench.intent HOST MODEL [THREADS]

Each doubtful reply is put in the model's mouth on an Ollama server, and treadle's question follows it. The system
prompt is one sentence and lists no tools, so that a slow machine gets through the set.
"""

import sys

import httpx

from tests.support.doubtful import MEANT, SHOWN
from tests.support.replies import scan
from treadle.agent.intent import question_about


def answer(host, model, threads, prompt, reply):
    question, options = question_about(scan(reply)[1].doubt)
    listed = " or ".join(f'"{option}"' for option in options)
    turns = [
        ("system", "You are a coding agent in the user's project."),
        ("user", prompt),
        ("assistant", reply),
        ("user", f"{question}\nAnswer {listed}."),
    ]
    body = {
        "model": model,
        "messages": [{"role": role, "content": content} for role, content in turns],
        "format": {"type": "string", "enum": options},
        "options": {"temperature": 0, "num_predict": 4, "num_thread": threads},
        "think": False,
        "stream": False,
    }
    return httpx.post(f"{host}/api/chat", json=body, timeout=None).json()["message"]["content"].strip('" \n')


def main(host, model, threads="0"):
    for pair in zip(MEANT, SHOWN, strict=True):
        for label, (prompt, reply) in zip(("meant", "shown"), pair, strict=True):
            print(label, answer(host, model, int(threads), prompt, reply), prompt, sep="\t", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
