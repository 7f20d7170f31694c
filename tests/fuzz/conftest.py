"""`pytest tests/fuzz --hypothesis-profile long` tries twenty times as many cases, and new ones each time."""

from hypothesis import settings

settings.register_profile("long", settings.get_profile("seeded"), derandomize=False, max_examples=2000)
