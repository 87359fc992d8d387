-- Saved play as schema version 1 stored it. Every later version must open this; never edit it.
BEGIN TRANSACTION;
CREATE TABLE decisions (
    id INTEGER PRIMARY KEY, round_id INTEGER NOT NULL REFERENCES rounds, cell TEXT NOT NULL,
    cards TEXT NOT NULL, true_count REAL NOT NULL, level TEXT NOT NULL, move TEXT NOT NULL,
    right_move TEXT NOT NULL, mistake INTEGER NOT NULL, cost REAL NOT NULL
);
INSERT INTO "decisions" VALUES(1,1,'hard 11 v 6','6♠ 5♦',0.5,'basic','stand','double',1,8.33490709013624837125e+03);
INSERT INTO "decisions" VALUES(2,2,'pair 10 v 6','10♥ 10♣',0.34,'basic','stand','stand',0,0.0);
CREATE TABLE practice (
    profile_id INTEGER NOT NULL REFERENCES profiles, item TEXT NOT NULL, debt REAL NOT NULL,
    PRIMARY KEY (profile_id, item)
);
INSERT INTO "practice" VALUES(1,'hard 11 v 6',5.16745354506812404338e+00);
CREATE TABLE profiles (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL, name_key TEXT NOT NULL UNIQUE,
    chips INTEGER NOT NULL, restarts INTEGER NOT NULL DEFAULT 0, owner TEXT, used_at REAL NOT NULL
);
INSERT INTO "profiles" VALUES(1,'Ana','ana',995000,0,NULL,1.79818097274966931346e+09);
CREATE TABLE rounds (
    id INTEGER PRIMARY KEY, profile_id INTEGER NOT NULL REFERENCES profiles, time REAL NOT NULL,
    rules TEXT NOT NULL, true_count REAL NOT NULL, bet INTEGER NOT NULL, hands TEXT NOT NULL,
    dealer TEXT NOT NULL, won INTEGER NOT NULL, expected REAL NOT NULL, chips INTEGER NOT NULL,
    decisions INTEGER NOT NULL, mistakes INTEGER NOT NULL
);
INSERT INTO "rounds" VALUES(1,1,1.79818098275308752061e+09,'standard',0.0,10000,'6♠ 5♦','6♥ 10♣ 3♠',-10000,-8.37555033868808277482e+03,990000,1,1);
INSERT INTO "rounds" VALUES(2,1,1.79818098283727455135e+09,'standard',0.51,5000,'10♥ 10♣','6♦ 10♠ 10♥',5000,-7.37805893055155,995000,1,0);
CREATE INDEX rounds_by_profile ON rounds (profile_id);
COMMIT;
PRAGMA application_id = 1651139950;
PRAGMA user_version = 1;
