CREATE TABLE facts (value TEXT);

CREATE TABLE articles (
    number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, day TEXT NOT NULL, crawled REAL NOT NULL,
    arrived REAL NOT NULL, story INTEGER, title TEXT, opening TEXT, source TEXT, url TEXT, signature BLOB,
    site TEXT
);
CREATE INDEX articles_by_story ON articles (story);
CREATE INDEX articles_by_arrival ON articles (arrived);
CREATE TABLE texts (number INTEGER PRIMARY KEY, article BLOB NOT NULL);
CREATE VIRTUAL TABLE search USING fts5 (words);
CREATE TABLE bands (band INTEGER PRIMARY KEY, story INTEGER NOT NULL);

-- rank is the score, except that an audited article borrows a shortlisted one's, to stand among them.
CREATE TABLE scores (
    id TEXT PRIMARY KEY, score REAL NOT NULL, listed INTEGER NOT NULL, audit REAL, rank REAL NOT NULL, arrived REAL
) WITHOUT ROWID;

CREATE TABLE decisions (
    change INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL, editor TEXT NOT NULL, selected INTEGER,
    decided REAL NOT NULL, arrived REAL NOT NULL, UNIQUE (id, editor)
);

-- An entry of the list: the copies of one story on one day, numbered after the first and shown by their lead.
CREATE TABLE stories (
    story INTEGER PRIMARY KEY, day TEXT NOT NULL, lead INTEGER NOT NULL, listed INTEGER NOT NULL,
    picked INTEGER NOT NULL, rank REAL NOT NULL, crawled REAL NOT NULL
);
CREATE INDEX stories_in_order ON stories (day, listed, rank DESC, crawled DESC, story DESC);
CREATE INDEX stories_picked ON stories (day, rank DESC, crawled DESC, story DESC) WHERE picked;
