"""Puts doccano's own folder on the import path, as its command does, since its modules import one another from there.

Python runs this file at start-up. That is needed because a mutant's files are looked up before the product is imported.
"""

import sys
from importlib.util import find_spec

sys.path.extend(find_spec("backend").submodule_search_locations)
