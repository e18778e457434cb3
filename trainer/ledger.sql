-- Times are Unix seconds, and days are ISO dates in the newsroom's time zone.
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);

-- Articles that are safe here but not yet in their day's Parquet file.
CREATE TABLE inbox (
    id TEXT NOT NULL, arrived REAL NOT NULL, day TEXT NOT NULL, crawled REAL NOT NULL, backlog INTEGER,
    article BLOB NOT NULL
);
CREATE INDEX inbox_by_id ON inbox (id, arrived);

-- day, arrived, crawled and backlog are those of the first arrival; updated and digest are those of the latest.
CREATE TABLE articles (
    id TEXT PRIMARY KEY, day TEXT NOT NULL, arrived REAL NOT NULL, crawled REAL NOT NULL, backlog INTEGER,
    updated REAL NOT NULL DEFAULT 0, digest INTEGER NOT NULL DEFAULT 0
) WITHOUT ROWID;
CREATE INDEX articles_by_day ON articles (day);

-- Each editor's standing decision.
CREATE TABLE decisions (
    id TEXT, editor TEXT, selected INTEGER, decided REAL NOT NULL, arrived REAL NOT NULL, PRIMARY KEY (id, editor)
) WITHOUT ROWID;
CREATE INDEX decisions_by_arrival ON decisions (arrived);

CREATE TABLE seen (id TEXT PRIMARY KEY) WITHOUT ROWID;

-- The first score that each article got from a set that had not learned its day.
CREATE TABLE scores (
    id TEXT PRIMARY KEY, score REAL NOT NULL, shortlisted INTEGER NOT NULL, model_set TEXT NOT NULL,
    trained_through TEXT NOT NULL, audit REAL
) WITHOUT ROWID;

-- Articles whose day has to be summed up again.
CREATE TABLE touched (id TEXT PRIMARY KEY) WITHOUT ROWID;

-- What each day has to teach. The digest changes exactly when that does.
CREATE TABLE days (day TEXT PRIMARY KEY, picks INTEGER NOT NULL, passes INTEGER NOT NULL, digest INTEGER NOT NULL);

-- Days that must not be learned, and why.
CREATE TABLE left_out (day TEXT PRIMARY KEY, reason TEXT NOT NULL);
