"""The guided strategy, for a model that cannot drive tools but can rewrite code that it is shown.

treadle finds the code, asks for one code block and merges it. Rules read code and the model reads language: whatever
depends on the meaning of the prompt is a short multiple choice. Each module calls those that stand below it:

    strategy          asks what kind of request the prompt is, and hands it on to one of those below
      route           decides whether it is for a repair, from the result of a quoted command
      explanation     answers a question
      remote          runs a command on a paired machine
      repair/         makes failing tests pass
      change          chooses the files, has them drafted, and proposes the result
        draft         collects one edit for each file, asking again as `attempts` lays down
          renames     carries a new name to the code that uses it
          rewrite     makes one request for a file's new code
            blocks    reads the code blocks of the answer as it streams, and judges each
              merge/  works out where in the file that answer belongs

They all use these:

    subject           the files and definitions that the prompt names
    selection         the definitions that rank best for the prompt, and the model's choice among them
    excerpts          the lines of a file that the model is shown
    briefing          the start that all requests share, and the ways to ask the model something
    recap, wording    the earlier turns in brief, and all the sentences that the model is told
"""
