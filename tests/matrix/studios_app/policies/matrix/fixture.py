import os


def prepare(stage):
    os.environ["DATABASE_URL"] = stage.database()


def seed(stage):
    from studios import add_person

    stage.actor("caller", add_person("ada", 1, "admin"))
    stage.actor("assistant", add_person("cy", 1, "assistant"))
    stage.actor("outsider", add_person("bob", 2, "admin"))
