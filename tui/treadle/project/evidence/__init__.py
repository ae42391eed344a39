"""What the tests say about the code, for any model. Each module calls those that stand below it:

findings      gathers the evidence for a command or a change in the tool loop, and words it for the model
covering      the functions that a change touches, and the tests that ran each
suspects      weighs all the evidence of a failure, and names the definitions that may be at fault
  spectrum    from what the failing tests ran, and the passing ones did not
  references  from the names that the failing test uses
  recent      from what has changed since the last commit
failure       the failing tests and the places that a command's output points at
sources       the workspace's files in parts, as they would be with some edits
"""
