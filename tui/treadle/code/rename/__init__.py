"""Finding the uses of a definition, so that it can be renamed. `uses.py` is the way in.

sources     the files that hold a word, and what the search gives
names       the places in one file where a name stands, and the scopes that declare it
python      uses in Python, which `lookup.py` has jedi resolve
exports     uses of a top-level name in JavaScript and TypeScript
toplevel    uses of a top-level name in the other languages
members     uses of a method or a field, outside Python
collisions  why a new name cannot be had
"""
