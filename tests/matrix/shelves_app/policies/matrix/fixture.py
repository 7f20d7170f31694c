import os


def prepare(stage):
    os.environ["DATABASE_URL"] = stage.database()


def seed(stage):
    from shelves import add_person, mail

    stage.watch("mail", mail)
    stage.actor("caller", add_person("ada", "acme", "owner"))
    stage.actor("colleague", add_person("cy", "acme", "editor"))
    stage.actor("viewer", add_person("vi", "acme", "viewer"))
    stage.actor("outsider", add_person("bob", "globex", "owner"))
