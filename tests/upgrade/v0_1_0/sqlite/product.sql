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
INSERT INTO "attachments" VALUES(1,'notes.txt',1,'text/plain',34,'2027-01-02 13:36:45.320145',X'4578706F727473206E6F7720696E636C75646520746865206C61737420726F772E0A');
CREATE TABLE comments (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	issue_id INTEGER NOT NULL, 
	author_id INTEGER, 
	body VARCHAR NOT NULL, 
	created_at DATETIME NOT NULL, 
	CONSTRAINT fk_comments_author_id FOREIGN KEY(author_id) REFERENCES users (id) ON DELETE SET NULL, 
	CONSTRAINT fk_comments_issue_id FOREIGN KEY(issue_id) REFERENCES issues (id) ON DELETE CASCADE
);
INSERT INTO "comments" VALUES(1,1,2,'It happens only without a final newline.','2027-01-02 13:36:45.333155');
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
INSERT INTO "issues" VALUES(1,1,1,'Export drops the last row','A CSV export of 100 rows holds 99.','open',1,NULL,1,NULL,'2027-01-02 13:36:45.318031','2027-01-02 13:36:45.318040');
INSERT INTO "issues" VALUES(2,2,1,'Renew the wildcard certificate','It expires at the end of the quarter.','open',4,NULL,1,NULL,'2027-01-02 13:36:45.318043','2027-01-02 13:36:45.318043');
INSERT INTO "issues" VALUES(3,1,2,'Café ☕ won''t open','','open',1,NULL,1,'ad0f99676b453bdcb6cedaf869bd5416c1b72f08','2027-01-02 13:36:45.812366','2027-01-02 13:36:45.812374');
INSERT INTO "issues" VALUES(5,1,4,'Fourth','','open',1,NULL,1,'a92680ffcf8eca260035b234a95cfd99173fd853','2027-01-02 13:36:46.001923','2027-01-02 13:36:46.001932');
INSERT INTO "issues" VALUES(6,1,5,'Proposed','','open',1,NULL,1,'06315dfc33f487595284ae3464aed439117f4723','2027-01-02 13:36:47.257495','2027-01-02 13:36:47.257502');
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
INSERT INTO "messages" VALUES(1,1,1,'<effect_0664165909d8aa39b00b958a33a8f4b6@example.com>','{"audience": ["dana@example.org", "member@example.com", "viewer@example.com"], "subject": "The export is fixed", "body": "Hello all,\n\nExports now include the last row. The notes are attached.", "attachments": [{"name": "notes.txt", "version": 1, "size": 34, "sha256": "97dec5b004f2146c84f17d9e05818cd64c135fe09546f467b98e396b0df06754"}], "sender": "Owner <tracker@example.com>", "reply_to": "owner@example.com", "route": "smtp://127.0.0.1:39083", "destination": {"name": "mail", "kind": "mail", "url": "smtp://127.0.0.1:39083", "account": "tracker@example.com", "revision": "820daf32feb80155"}}','307e2a195da1c6d5308e40d3aca3bda578f9e32d','2027-01-02 13:36:46.238179');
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
INSERT INTO "sessions" VALUES('7cac492ae56bca4a79068d44d00a97e493f53856a07f3cb2a75b2c62cd2b02e7',1,'2027-01-16 13:36:45.605527');
CREATE TABLE users (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	email VARCHAR NOT NULL, 
	display_name VARCHAR NOT NULL, 
	password_hash VARCHAR NOT NULL, 
	CONSTRAINT uq_users_email UNIQUE (email)
);
INSERT INTO "users" VALUES(1,'owner@example.com','Owner','$argon2id$v=19$m=19456,t=2,p=1$oWPp3foISmCaOy1YoVlxqQ$w1iRi/BH0izOsLwtJGnnOy8KFNMhCQ5R65OM0bQXaFk');
INSERT INTO "users" VALUES(2,'member@example.com','Member','$argon2id$v=19$m=19456,t=2,p=1$m+1e6saK6P+Psy6vTl7MOg$Am1ua1avNP76bw/+1yLRyWkeMy7nvzwnkxhL5pdDndE');
INSERT INTO "users" VALUES(3,'viewer@example.com','Viewer','$argon2id$v=19$m=19456,t=2,p=1$AnZpiOQiFLxwIJLDAKKOVg$zXQXZUMRIVi7odlxXMWMzK4khbrUJQ3nlOAQnlFnEAU');
INSERT INTO "users" VALUES(4,'outsider@example.com','Outsider','$argon2id$v=19$m=19456,t=2,p=1$P8/uFcYb62eHh55S0M6AfA$dz7lsRB3tEkSFWmdWufiGM7pJZ2urHwy/mys/2/DPZk');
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
