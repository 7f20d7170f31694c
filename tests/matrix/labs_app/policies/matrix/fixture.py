import os


def prepare(stage):
    os.environ["DATABASE_URL"] = stage.database()


def seed(stage):
    from labs import add_lab, add_person

    stage.actor("caller", add_person("ada", "Optics", "admin"))
    stage.actor("colleague", add_person("cy", "Optics", "member"))
    stage.actor("outsider", add_person("bob", "Botany", "admin"))
    add_lab("Lasers", "ada")
