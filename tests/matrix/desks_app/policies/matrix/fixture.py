import os


def prepare(stage):
    os.environ["DATABASE_URL"] = stage.database()


def seed(stage):
    from desks import add_person, last_search

    stage.resets.append(last_search.clear)
    stage.actor("caller", add_person("ada", "acme", "admin"))
    stage.actor("agent", add_person("cy", "acme", "agent"))
    stage.actor("viewer", add_person("vi", "acme", "viewer"))
    stage.actor("outsider", add_person("bob", "globex", "admin"))
