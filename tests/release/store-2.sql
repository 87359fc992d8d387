BEGIN TRANSACTION;
CREATE TABLE answers (id INTEGER PRIMARY KEY, profile_id INTEGER NOT NULL, time REAL NOT NULL, drill TEXT NOT NULL, item TEXT NOT NULL, correct INTEGER NOT NULL);
INSERT INTO "answers" VALUES(1,1,1.79822205363023900981e+09,'hard','hard 15 v 9',0);
INSERT INTO "answers" VALUES(2,1,1.79822205363490056993e+09,'hard','hard 16 v 10',0);
CREATE TABLE decisions (
    id INTEGER PRIMARY KEY, round_id INTEGER NOT NULL REFERENCES rounds, cell TEXT NOT NULL,
    cards TEXT NOT NULL, true_count REAL NOT NULL, level TEXT NOT NULL, move TEXT NOT NULL,
    right_move TEXT NOT NULL, mistake INTEGER NOT NULL, cost REAL NOT NULL
);
INSERT INTO "decisions" VALUES(1,1,'hard 17 v 10','8♠ 9♣',-0.17,'basic','stand','stand',0,0.0);
INSERT INTO "decisions" VALUES(2,2,'soft 15 v 4','4♥ A♥',0.17,'basic','double','double',0,0.0);
CREATE TABLE former_names (name_key TEXT PRIMARY KEY, profile_id INTEGER NOT NULL);
INSERT INTO "former_names" VALUES('hannah',1);
CREATE TABLE practice (
    profile_id INTEGER NOT NULL REFERENCES profiles, item TEXT NOT NULL, debt REAL NOT NULL,
    PRIMARY KEY (profile_id, item)
);
INSERT INTO "practice" VALUES(1,'hard 15 v 9',1.37582516624654593861e+00);
INSERT INTO "practice" VALUES(1,'hard 16 v 10',1.18404559521050467552e+00);
CREATE TABLE profiles (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL, name_key TEXT NOT NULL UNIQUE,
    chips INTEGER NOT NULL, restarts INTEGER NOT NULL DEFAULT 0, owner TEXT, used_at REAL NOT NULL
);
INSERT INTO "profiles" VALUES(1,'Han','han',997000,0,NULL,1798222053.5702);
CREATE TABLE rounds (
    id INTEGER PRIMARY KEY, profile_id INTEGER NOT NULL REFERENCES profiles, time REAL NOT NULL,
    rules TEXT NOT NULL, true_count REAL NOT NULL, bet INTEGER NOT NULL, hands TEXT NOT NULL,
    dealer TEXT NOT NULL, won INTEGER NOT NULL, expected REAL NOT NULL, chips INTEGER NOT NULL,
    decisions INTEGER NOT NULL, mistakes INTEGER NOT NULL
);
INSERT INTO "rounds" VALUES(1,1,1.79822205358888554576e+09,'vegas',0.0,1000,'8♠ 9♣','Q♣ 5♥ A♥ 3♠',-1000,-4.77171840288469351065e+00,999000,1,0);
INSERT INTO "rounds" VALUES(2,1,1.79822205360656952859e+09,'vegas',0.0,1000,'4♥ A♥ 10♦','4♣ 5♠ 2♦ K♠',-2000,-4.92008670430925398875e+00,997000,1,0);
CREATE TABLE settings (profile_id INTEGER NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (profile_id, name));
INSERT INTO "settings" VALUES(1,'rules','{"hit_soft_17": true, "resplit_aces": true, "surrender": "late"}');
INSERT INTO "settings" VALUES(1,'count','{"name": "hi-lo", "tags": [-1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 0.0, 0.0, 0.0, -1.0]}');
INSERT INTO "settings" VALUES(1,'coaching','{"level": "own", "hints": "after", "hide_count": false, "beginner": false}');
INSERT INTO "settings" VALUES(1,'strategy','{"files": {"mine.toml": "cGxheXMgPSBbIjE2IHYgMTA6IHN0YW5kIGZyb20gMCJdCg=="}}');
CREATE TABLE stakes (profile_id INTEGER NOT NULL, game TEXT NOT NULL, chips INTEGER NOT NULL, PRIMARY KEY (profile_id, game));
INSERT INTO "stakes" VALUES(1,'38a23f5886cf',2500);
CREATE INDEX rounds_by_profile ON rounds (profile_id);
COMMIT;
PRAGMA application_id = 1651139950;
PRAGMA user_version = 2;
