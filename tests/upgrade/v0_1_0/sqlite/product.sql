BEGIN TRANSACTION;
CREATE TABLE attachments (
	org_id INTEGER NOT NULL, 
	name VARCHAR NOT NULL, 
	version INTEGER NOT NULL, 
	content_type VARCHAR NOT NULL, 
	size INTEGER NOT NULL, 
	created_at DATETIME NOT NULL, 
	content BLOB NOT NULL, 
	CONSTRAINT pk_attachments PRIMARY KEY (org_id, name, version), 
	CONSTRAINT fk_attachments_org_id FOREIGN KEY(org_id) REFERENCES organizations (id) ON DELETE CASCADE
);
INSERT INTO "attachments" VALUES(1,'notes.txt',1,'text/plain',34,'2027-01-02 13:24:04.349035',X'4578706F727473206E6F7720696E636C75646520746865206C61737420726F772E0A');
CREATE TABLE comments (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	issue_id INTEGER NOT NULL, 
	author_id INTEGER, 
	body VARCHAR NOT NULL, 
	created_at DATETIME NOT NULL, 
	CONSTRAINT fk_comments_author_id FOREIGN KEY(author_id) REFERENCES users (id) ON DELETE SET NULL, 
	CONSTRAINT fk_comments_issue_id FOREIGN KEY(issue_id) REFERENCES issues (id) ON DELETE CASCADE
);
INSERT INTO "comments" VALUES(1,1,2,'It happens only without a final newline.','2027-01-02 13:24:04.350110');
CREATE TABLE groups (
	org_id INTEGER NOT NULL, 
	name VARCHAR NOT NULL, 
	people JSON NOT NULL, 
	CONSTRAINT pk_groups PRIMARY KEY (org_id, name), 
	CONSTRAINT fk_groups_org_id FOREIGN KEY(org_id) REFERENCES organizations (id) ON DELETE CASCADE
);
INSERT INTO "groups" VALUES(1,'team','["member@example.com", "viewer@example.com"]');
CREATE TABLE issues (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	org_id INTEGER NOT NULL, 
	number INTEGER NOT NULL, 
	title VARCHAR NOT NULL, 
	body VARCHAR NOT NULL, 
	state VARCHAR NOT NULL, 
	author_id INTEGER, 
	assignee_id INTEGER, 
	revision INTEGER NOT NULL, 
	run_key VARCHAR, 
	created_at DATETIME NOT NULL, 
	updated_at DATETIME NOT NULL, 
	CONSTRAINT fk_issues_assignee_id FOREIGN KEY(assignee_id) REFERENCES users (id) ON DELETE SET NULL, 
	CONSTRAINT fk_issues_author_id FOREIGN KEY(author_id) REFERENCES users (id) ON DELETE SET NULL, 
	CONSTRAINT fk_issues_org_id FOREIGN KEY(org_id) REFERENCES organizations (id) ON DELETE CASCADE, 
	CONSTRAINT uq_issues_org_id_number UNIQUE (org_id, number)
);
INSERT INTO "issues" VALUES(1,1,1,'Export drops the last row','A CSV export of 100 rows holds 99.','open',1,NULL,1,NULL,'2027-01-02 13:24:04.342111','2027-01-02 13:24:04.342120');
INSERT INTO "issues" VALUES(2,2,1,'Renew the wildcard certificate','It expires at the end of the quarter.','open',4,NULL,1,NULL,'2027-01-02 13:24:04.342122','2027-01-02 13:24:04.342123');
INSERT INTO "issues" VALUES(3,1,2,'Café ☕ won''t open','','open',1,NULL,1,'ad0f99676b453bdcb6cedaf869bd5416c1b72f08','2027-01-02 13:24:04.779178','2027-01-02 13:24:04.779184');
INSERT INTO "issues" VALUES(5,1,4,'Fourth','','open',1,NULL,1,'a92680ffcf8eca260035b234a95cfd99173fd853','2027-01-02 13:24:04.965674','2027-01-02 13:24:04.965680');
INSERT INTO "issues" VALUES(6,1,5,'Proposed','','open',1,NULL,1,'06315dfc33f487595284ae3464aed439117f4723','2027-01-02 13:24:05.832730','2027-01-02 13:24:05.832739');
CREATE TABLE labels (
	issue_id INTEGER NOT NULL, 
	name VARCHAR NOT NULL, 
	CONSTRAINT pk_labels PRIMARY KEY (issue_id, name), 
	CONSTRAINT fk_labels_issue_id FOREIGN KEY(issue_id) REFERENCES issues (id) ON DELETE CASCADE
);
INSERT INTO "labels" VALUES(1,'bug');
CREATE TABLE memberships (
	org_id INTEGER NOT NULL, 
	user_id INTEGER NOT NULL, 
	role VARCHAR NOT NULL, 
	CONSTRAINT pk_memberships PRIMARY KEY (org_id, user_id), 
	CONSTRAINT fk_memberships_org_id FOREIGN KEY(org_id) REFERENCES organizations (id) ON DELETE CASCADE, 
	CONSTRAINT fk_memberships_user_id FOREIGN KEY(user_id) REFERENCES users (id) ON DELETE CASCADE
);
INSERT INTO "memberships" VALUES(1,1,'owner');
INSERT INTO "memberships" VALUES(1,2,'member');
INSERT INTO "memberships" VALUES(1,3,'viewer');
INSERT INTO "memberships" VALUES(2,4,'owner');
CREATE TABLE messages (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	org_id INTEGER NOT NULL, 
	author_id INTEGER, 
	message_id VARCHAR NOT NULL, 
	terms JSON NOT NULL, 
	run_key VARCHAR, 
	sent_at DATETIME NOT NULL, 
	CONSTRAINT fk_messages_author_id FOREIGN KEY(author_id) REFERENCES users (id) ON DELETE SET NULL, 
	CONSTRAINT fk_messages_org_id FOREIGN KEY(org_id) REFERENCES organizations (id) ON DELETE CASCADE
);
INSERT INTO "messages" VALUES(1,1,1,'<effect_0664162bac221200ff91b197e9a95386@example.com>','{"audience": ["dana@example.org", "member@example.com", "viewer@example.com"], "subject": "The export is fixed", "body": "Hello all,\n\nExports now include the last row. The notes are attached.", "attachments": [{"name": "notes.txt", "version": 1, "size": 34, "sha256": "97dec5b004f2146c84f17d9e05818cd64c135fe09546f467b98e396b0df06754"}], "sender": "Owner <tracker@example.com>", "reply_to": "owner@example.com", "route": "smtp://127.0.0.1:35229", "destination": {"name": "mail", "kind": "mail", "url": "smtp://127.0.0.1:35229", "account": "tracker@example.com", "revision": "05cb9fdf40e8b2f5"}}','d21d18738c6f2fe854f1ff1cfd39bb22009178d8','2027-01-02 13:24:05.109916');
CREATE TABLE organizations (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	slug VARCHAR NOT NULL, 
	name VARCHAR NOT NULL, 
	last_issue INTEGER NOT NULL, 
	CONSTRAINT uq_organizations_slug UNIQUE (slug)
);
INSERT INTO "organizations" VALUES(1,'acme','Acme',5);
INSERT INTO "organizations" VALUES(2,'globex','Globex',1);
CREATE TABLE product_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT product_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "product_version" VALUES('0001');
CREATE TABLE sessions (
	token_hash VARCHAR NOT NULL, 
	user_id INTEGER NOT NULL, 
	expires_at DATETIME NOT NULL, 
	CONSTRAINT pk_sessions PRIMARY KEY (token_hash), 
	CONSTRAINT fk_sessions_user_id FOREIGN KEY(user_id) REFERENCES users (id) ON DELETE CASCADE
);
INSERT INTO "sessions" VALUES('1dd555bb34c7c39eb34c592caebd1a9e42e606d5f73098b0c0ea68110c40ce4b',1,'2027-01-16 13:24:04.560846');
CREATE TABLE users (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	email VARCHAR NOT NULL, 
	display_name VARCHAR NOT NULL, 
	password_hash VARCHAR NOT NULL, 
	CONSTRAINT uq_users_email UNIQUE (email)
);
INSERT INTO "users" VALUES(1,'owner@example.com','Owner','$argon2id$v=19$m=19456,t=2,p=1$x5J9p1pL4QTGg+mDJxiggA$VGSm9+hCQE7kJvKnHSTQl705JyYNiGwX3jhixfocdM8');
INSERT INTO "users" VALUES(2,'member@example.com','Member','$argon2id$v=19$m=19456,t=2,p=1$Kj6j8EOqPZAcGaov5JdubA$2nkkpxc5Zz/dYn1P4j7zIyG/6Ao+BnmcuJW4FF0sn5k');
INSERT INTO "users" VALUES(3,'viewer@example.com','Viewer','$argon2id$v=19$m=19456,t=2,p=1$L1MMVanlnYUMGhtH/4pXhw$faKt2szjt5vR8Vs3DLHava7t+7GhzLeQfPdouiT0nGQ');
INSERT INTO "users" VALUES(4,'outsider@example.com','Outsider','$argon2id$v=19$m=19456,t=2,p=1$sSTNqON7FG98vjdbp0XGmg$s7nWPtbyPvZdQG9dHQSl6eKSAK1YpgZ/oyMgC0a8Dcs');
CREATE INDEX ix_issues_org_id_run_key_number ON issues (org_id, run_key, number);
CREATE INDEX ix_memberships_user_id ON memberships (user_id);
CREATE INDEX ix_messages_org_id_run_key ON messages (org_id, run_key);
CREATE INDEX ix_sessions_user_id ON sessions (user_id);
CREATE INDEX ix_comments_issue_id ON comments (issue_id);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('organizations',2);
INSERT INTO "sqlite_sequence" VALUES('users',4);
INSERT INTO "sqlite_sequence" VALUES('issues',6);
INSERT INTO "sqlite_sequence" VALUES('comments',1);
INSERT INTO "sqlite_sequence" VALUES('messages',1);
COMMIT;
