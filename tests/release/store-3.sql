BEGIN TRANSACTION;
CREATE TABLE answers (
    id INTEGER PRIMARY KEY, profile_id INTEGER NOT NULL, time REAL NOT NULL, drill TEXT NOT NULL,
    item TEXT NOT NULL, correct INTEGER NOT NULL
);
INSERT INTO "answers" VALUES(1,1,1.79889082360945796968e+09,'hard','hard 15 v A',0);
INSERT INTO "answers" VALUES(2,1,1798890823.61257,'hard','hard 16 v 4',1);
CREATE TABLE browsers (id TEXT PRIMARY KEY, link TEXT NOT NULL);
INSERT INTO "browsers" VALUES('bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb','io9M46WZJd7rij9iE77ayw');
CREATE TABLE decisions (
    id INTEGER PRIMARY KEY, round_id INTEGER NOT NULL REFERENCES rounds, cell TEXT NOT NULL,
    cards TEXT NOT NULL, true_count REAL NOT NULL, level TEXT NOT NULL, move TEXT NOT NULL,
    right_move TEXT NOT NULL, mistake INTEGER NOT NULL, cost REAL NOT NULL
);
INSERT INTO "decisions" VALUES(1,1,'hard 18 v 7','8♠ J♠',-0.51,'basic','stand','stand',0,0.0);
INSERT INTO "decisions" VALUES(2,2,'hard 8 v 10','2♠ 6♥',1.11,'basic','stand','hit',1,7.13789138860165621718e+02);
CREATE TABLE former_names (name_key TEXT PRIMARY KEY, profile_id INTEGER NOT NULL);
INSERT INTO "former_names" VALUES('ana',1);
CREATE TABLE practice (
    profile_id INTEGER NOT NULL REFERENCES profiles, item TEXT NOT NULL, priority REAL NOT NULL,
    PRIMARY KEY (profile_id, item)
);
INSERT INTO "practice" VALUES(1,'hard 8 v 10',2.42757827772033163427e+00);
INSERT INTO "practice" VALUES(1,'hard 15 v A',1.38588678029743417319e+00);
CREATE TABLE profiles (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL, name_key TEXT NOT NULL UNIQUE,
    chips INTEGER NOT NULL, restarts INTEGER NOT NULL DEFAULT 0, link TEXT, used_at REAL NOT NULL
);
INSERT INTO "profiles" VALUES(1,'Zoë','zoë',1000000,0,'io9M46WZJd7rij9iE77ayw',1.79889080223563218121e+09);
CREATE TABLE rounds (
    id INTEGER PRIMARY KEY, profile_id INTEGER NOT NULL REFERENCES profiles, time REAL NOT NULL,
    rules TEXT NOT NULL, true_count REAL NOT NULL, bet INTEGER NOT NULL, hands TEXT NOT NULL,
    dealer TEXT NOT NULL, won INTEGER NOT NULL, expected REAL NOT NULL, chips INTEGER NOT NULL,
    decisions INTEGER NOT NULL, mistakes INTEGER NOT NULL
);
INSERT INTO "rounds" VALUES(1,1,1.79889080224610185625e+09,'decks=2, hit_soft_17=True',0.0,2500,'8♠ J♠','7♣ 2♥ 3♥ 4♦ Q♣',2500,-9.84001522738253697752e+00,1002500,1,0);
INSERT INTO "rounds" VALUES(2,1,1.79889080225468063357e+09,'decks=2, hit_soft_17=True',0.54,2500,'2♠ 6♥','Q♦ 10♦',-2500,-7.14063650646313476501e+02,1000000,1,1);
CREATE TABLE settings (
    profile_id INTEGER NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL,
    PRIMARY KEY (profile_id, name)
);
INSERT INTO "settings" VALUES(1,'rules','{"decks": 2, "hit_soft_17": true}');
INSERT INTO "settings" VALUES(1,'coaching','{"level": "basic", "hints": "after", "hide_count": false, "beginner": false}');
CREATE TABLE stakes (
    profile_id INTEGER NOT NULL, game TEXT NOT NULL, chips INTEGER NOT NULL,
    PRIMARY KEY (profile_id, game)
);
INSERT INTO "stakes" VALUES(1,'0ce9fd6a1a17',0);
INSERT INTO "stakes" VALUES(1,'43cd6bae66bc',2500);
CREATE INDEX rounds_by_profile ON rounds (profile_id);
CREATE INDEX decisions_by_round ON decisions (round_id);
COMMIT;
PRAGMA application_id = 1651139950;
PRAGMA user_version = 3;
