-- A survey as format 2 stores it, with made-up answers. Never regenerate this file.
PRAGMA application_id = 1685286515;
PRAGMA user_version = 2;
BEGIN TRANSACTION;
CREATE TABLE answers (
    participant INTEGER NOT NULL REFERENCES participants,
    text INTEGER NOT NULL REFERENCES texts,
    position INTEGER NOT NULL,
    on_left TEXT NOT NULL CHECK (on_left IN ('first', 'second')),
    choice TEXT NOT NULL CHECK (choice IN ('first', 'second', 'neither')),
    answered TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ')),
    PRIMARY KEY (participant, text)
);
INSERT INTO "answers" VALUES(1,1,1,'second','second','2026-01-01T12:01:00Z');
INSERT INTO "answers" VALUES(1,2,2,'second','neither','2026-01-01T12:01:00Z');
INSERT INTO "answers" VALUES(1,3,3,'second','second','2026-01-01T12:01:00Z');
INSERT INTO "answers" VALUES(2,3,1,'first','first','2026-01-01T12:01:00Z');
CREATE TABLE participants (
    id INTEGER PRIMARY KEY,
    token TEXT NOT NULL UNIQUE,
    started TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ'))
);
INSERT INTO "participants" VALUES(1,'aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa','2026-01-01T12:00:00Z');
INSERT INTO "participants" VALUES(2,'bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb','2026-01-01T12:00:00Z');
CREATE TABLE survey (
    link TEXT NOT NULL,
    shuffle_key TEXT NOT NULL,
    question TEXT NOT NULL,
    levels TEXT NOT NULL,
    first_model TEXT NOT NULL,
    second_model TEXT NOT NULL,
    ordered INTEGER NOT NULL
);
INSERT INTO "survey" VALUES('11111111111111111111111111111111','22222222222222222222222222222222','Is it rude?','["0", "1"]','majority','soft',0);
CREATE TABLE texts (
    id INTEGER PRIMARY KEY,
    item TEXT NOT NULL,
    text TEXT NOT NULL,
    context TEXT NOT NULL,
    first_shares TEXT NOT NULL,
    second_shares TEXT NOT NULL
);
INSERT INTO "texts" VALUES(1,'t1','Nice work.','','[0.95, 0.05]','[0.8, 0.2]');
INSERT INTO "texts" VALUES(2,'t2','Oh, brilliant.','I lost the keys.','[0.1, 0.9]','[0.4, 0.6]');
INSERT INTO "texts" VALUES(3,'t3','Go away.','','[0.02, 0.98]','[0.25, 0.75]');
COMMIT;
