"""Merging a model's answer into the file that it was shown a part of.

The rules read code, and know of the prompt only which names it has. An answer replaces only what was shown, or adds to
it. What it leaves out stays, and is listed as an omission for the caller to decide on. What it could mean in several
ways is listed as a question for the model. What the rules doubt becomes an unticked hunk.

    answer          the way in: `merge` gives the splices, and `edit_of` makes an edit of them
      layout        indents the answer as the file is indented
      streams       tells which document of a YAML file the answer is for, or that it is a new one
      styles        adds a style sheet's new block of rules, such as `@media`
      sections      merges a document's section that has a new heading
      entries       has the model confirm a line that was placed by likeness alone
      json_keys     merges JSON, by key
      structure     merges every other file, by its imports, its definitions and the lines between them
        imports     puts a new import in its sorted place
        pairs       tells which of the file's definitions the answer has a new version of
        rewrites    replaces a definition that the file has
        additions   finds the place for a definition that is new
        alignment   lines up all the other lines
    homes, items    which section of a data file some keys are for, and what some items do to a list
    target          what is known about where the answer goes, and the questions that remain
    excerpt, runs   the values that they share
"""
