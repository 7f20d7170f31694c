CREATE TABLE tasks (id INTEGER PRIMARY KEY, title TEXT NOT NULL, state TEXT NOT NULL DEFAULT 'open');
INSERT INTO tasks (title) VALUES ('Book the venue'), ('Order the badges');
CREATE TABLE salaries (id INTEGER PRIMARY KEY, title TEXT NOT NULL, amount INTEGER);
INSERT INTO salaries (title, amount) VALUES ('Chief of staff', 98765);
