"""Random turns of edits, moves, deletions and commands. SEEDS=2000 runs the long form."""

import os
import random

import pytest

from tests.support.journal import Window, some_edits, stir, tree, with_folders


@pytest.mark.parametrize("seed", sorted({*range(int(os.environ.get("SEEDS", "20"))), 193, 399}))
def test_undoing_every_turn_gives_back_each_earlier_tree_and_redoing_each_later_one(seed, project, home):
    chance = random.Random(seed)
    tagged = list if seed % 2 else with_folders
    stir(project, chance, 15)
    trees = [tree(project)]
    with Window(project, home) as window:
        for _ in range(chance.randint(1, 4)):
            window.prompt()
            window.apply(*tagged(some_edits(window, chance)))
            for _ in range(chance.randrange(4)):
                if chance.random() < 0.6:
                    window.command(lambda: stir(project, chance, 5))
                else:
                    window.apply(*tagged(some_edits(window, chance)))
            trees.append(tree(project))
    with Window(project, home, window.session.id) as window:
        for earlier in trees[-2::-1]:
            window.history.undo()
            assert tree(project) == earlier
        for later in trees[1:]:
            window.history.redo()
            assert tree(project) == later
        window.history.rewind(0)
        assert tree(project) == trees[0]
