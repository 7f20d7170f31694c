import os


def prepare(stage):
    os.environ["DATABASE_URL"] = stage.database()


def seed(stage):
    from sites import add_person

    stage.actor("caller", add_person())
    stage.actor("outsider", add_person())
