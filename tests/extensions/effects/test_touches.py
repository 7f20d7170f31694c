from fnmatch import fnmatchcase
from itertools import product

from broker.extensions.effects.destination import uncovered


def test_a_star_matches_anything_and_all_else_only_itself():
    def words(letters):
        return ["".join(each) for size in range(6) for each in product(letters, repeat=size)]

    for pattern, name in product(words("a/*"), words("a/")):
        assert (uncovered([pattern], [name]) is None) == fnmatchcase(name, pattern), (pattern, name)
