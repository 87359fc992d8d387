PRAGMA application_id = 1651139950;
PRAGMA user_version = 4;
BEGIN TRANSACTION;
CREATE TABLE answers (
    id INTEGER PRIMARY KEY, profile_id INTEGER NOT NULL, time REAL NOT NULL, drill TEXT NOT NULL,
    item TEXT NOT NULL, correct INTEGER NOT NULL
, game TEXT NOT NULL DEFAULT '', cell TEXT NOT NULL DEFAULT '', right_move TEXT NOT NULL DEFAULT '');
INSERT INTO "answers" VALUES(1,1,1.79889082360945796968e+09,'hard','hard 15 v A',0,'','','');
INSERT INTO "answers" VALUES(2,1,1798890823.61257,'hard','hard 16 v 4',1,'','','');
INSERT INTO "answers" VALUES(3,1,1.7989089550641605854e+09,'hard','hard 12 v 4',0,'81514605c26b','hard 12 v 4','stand');
INSERT INTO "answers" VALUES(4,1,1.7989089550850937367e+09,'hard','hard 10 v 10',0,'81514605c26b','hard 10 v 10','hit');
INSERT INTO "answers" VALUES(5,1,1.79890895510218358044e+09,'hard','hard 16 v 10',0,'81514605c26b','hard 16 v 10','hit');
CREATE TABLE browsers (id TEXT PRIMARY KEY, link TEXT NOT NULL);
INSERT INTO "browsers" VALUES('bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb','io9M46WZJd7rij9iE77ayw');
CREATE TABLE decisions (
    id INTEGER PRIMARY KEY, round_id INTEGER NOT NULL REFERENCES rounds, cell TEXT NOT NULL,
    cards TEXT NOT NULL, true_count REAL NOT NULL, level TEXT NOT NULL, move TEXT NOT NULL,
    right_move TEXT NOT NULL, mistake INTEGER NOT NULL, cost REAL NOT NULL
);
INSERT INTO "decisions" VALUES(1,1,'hard 18 v 7','8♠ J♠',-0.51,'basic','stand','stand',0,0.0);
INSERT INTO "decisions" VALUES(2,2,'hard 8 v 10','2♠ 6♥',1.11,'basic','stand','hit',1,7.13789138860165621718e+02);
INSERT INTO "decisions" VALUES(3,3,'hard 7 v 6','2♦ 5♣',1.54,'basic','hit','hit',0,0.0);
INSERT INTO "decisions" VALUES(4,3,'hard 14 v 6','2♦ 5♣ 7♣',1.56,'basic','stand','stand',0,0.0);
CREATE TABLE former_names (name_key TEXT PRIMARY KEY, profile_id INTEGER NOT NULL);
INSERT INTO "former_names" VALUES('ana',1);
CREATE TABLE practice (
    profile_id INTEGER NOT NULL REFERENCES profiles, item TEXT NOT NULL, priority REAL NOT NULL,
    PRIMARY KEY (profile_id, item)
);
INSERT INTO "practice" VALUES(1,'hard 8 v 10',2.42757827772033163427e+00);
INSERT INTO "practice" VALUES(1,'hard 15 v A',1.38588678029743417319e+00);
INSERT INTO "practice" VALUES(1,'hard 12 v 4',2.01143185862469442426e+00);
INSERT INTO "practice" VALUES(1,'hard 10 v 10',1.12626709162518290341e+00);
INSERT INTO "practice" VALUES(1,'hard 16 v 10',3.61995961511152897216e+00);
CREATE TABLE profiles (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL, name_key TEXT NOT NULL UNIQUE,
    chips INTEGER NOT NULL, restarts INTEGER NOT NULL DEFAULT 0, link TEXT, used_at REAL NOT NULL
);
INSERT INTO "profiles" VALUES(1,'Zoë','zoë',999000,0,'io9M46WZJd7rij9iE77ayw',1.79890894999579453467e+09);
CREATE TABLE rounds (
    id INTEGER PRIMARY KEY, profile_id INTEGER NOT NULL REFERENCES profiles, time REAL NOT NULL,
    rules TEXT NOT NULL, true_count REAL NOT NULL, bet INTEGER NOT NULL, hands TEXT NOT NULL,
    dealer TEXT NOT NULL, won INTEGER NOT NULL, expected REAL NOT NULL, chips INTEGER NOT NULL,
    decisions INTEGER NOT NULL, mistakes INTEGER NOT NULL
, game TEXT NOT NULL DEFAULT '');
INSERT INTO "rounds" VALUES(1,1,1.79889080224610185625e+09,'decks=2, hit_soft_17=True',0.0,2500,'8♠ J♠','7♣ 2♥ 3♥ 4♦ Q♣',2500,-9.84001522738253697752e+00,1002500,1,0,'');
INSERT INTO "rounds" VALUES(2,1,1.79889080225468063357e+09,'decks=2, hit_soft_17=True',0.54,2500,'2♠ 6♥','Q♦ 10♦',-2500,-7.14063650646313476501e+02,1000000,1,1,'');
INSERT INTO "rounds" VALUES(3,1,1.79890895085206127166e+09,'decks=2, hit_soft_17=True',0.0,1000,'2♦ 5♣ 7♣','6♣ 5♦ A♠ 5♠',-1000,-3.93600609095301479101e+00,999000,2,0,'51f67d7794c5');
CREATE TABLE settings (
    profile_id INTEGER NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL,
    PRIMARY KEY (profile_id, name)
);
INSERT INTO "settings" VALUES(1,'rules','{"decks": 2, "hit_soft_17": true}');
INSERT INTO "settings" VALUES(1,'coaching','{"level": "basic", "hints": "before", "hide_count": false, "beginner": false}');
CREATE TABLE stakes (
    profile_id INTEGER NOT NULL, game TEXT NOT NULL, chips INTEGER NOT NULL,
    PRIMARY KEY (profile_id, game)
);
INSERT INTO "stakes" VALUES(1,'51f67d7794c5',0);
CREATE INDEX rounds_by_profile ON rounds (profile_id);
CREATE INDEX decisions_by_round ON decisions (round_id);
COMMIT;
