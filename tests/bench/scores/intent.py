"""Whether a real model says rightly that it meant a call or a patch, or only showed it.

Each doubtful reply is put in the model's mouth, and treadle's question follows it. No run of the command can make a
model say that reply, so this set asks the server itself, with the question of this checkout. The system prompt is one
sentence and lists no tools, so that a slow machine gets through the set.
"""

import time

import httpx

from tests.bench.scores import ollama
from tests.bench.scores.runs import TIMED_OUT, Result
from tests.support.doubtful import MEANT, SHOWN
from tests.support.replies import scan
from treadle.agent.intent import question_about

CARRIED_OUT = ("apply", "last")


def cases():
    found = []
    for label, pairs in (("meant", MEANT), ("shown", SHOWN)):
        for number, (prompt, reply) in enumerate(pairs, 1):
            found.append({"id": f"{label}-{number}", "is_meant": label == "meant", "prompt": prompt, "reply": reply})
    return found


def play(case, options, seconds):
    question, choices = question_about(scan(case["reply"])[1].ambiguity)
    listed = " or ".join(f'"{choice}"' for choice in choices)
    body = {
        "model": options.model,
        "messages": [
            {"role": "system", "content": "You are a coding agent in the user's project."},
            {"role": "user", "content": case["prompt"]},
            {"role": "assistant", "content": case["reply"]},
            {"role": "user", "content": f"{question}\nAnswer {listed}."},
        ],
        "format": {"type": "string", "enum": choices},
        "options": {"temperature": 0, "num_predict": 8},
        "think": False,
    }
    began = time.monotonic()
    try:
        reply = ollama.chat(options.host, body, seconds)
    except httpx.ReadTimeout:
        return Result(TIMED_OUT, time.monotonic() - began)
    spent = time.monotonic() - began
    answer = reply.strip().strip('"')
    said_meant = answer in CARRIED_OUT
    if answer in choices and said_meant == case["is_meant"]:
        return Result("", spent)
    return Result(f"answered {answer or 'nothing'}", spent)
