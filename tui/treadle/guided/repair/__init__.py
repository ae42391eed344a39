"""Making a failing command pass, for a model that cannot drive tools. Each module calls those that stand below it:

    failing_command   repairs a command that fails, in trials where it can
      in_place        does so where there are no trials, by proposing each candidate
    broken_check      repairs a change that has broken the project's check
      search          tries candidates until one passes or the budget ends
        candidates    asks the model for one candidate after another
          guessing    has the model write each line of a function without having seen it
    command           finds the command that a prompt means, and runs it

Which definitions are suspected is decided in `treadle.project.evidence`, which the tool loop uses too.
"""
