-- Makes sample.db:  sqlite3 sample.db < sample.sql
PRAGMA page_size = 512;
CREATE TABLE todos (id INTEGER PRIMARY KEY, title TEXT NOT NULL, note TEXT, done BOOLEAN NOT NULL, due DATE, hours REAL);
INSERT INTO todos VALUES
  (1, 'Dress the millstones', 'Both, top and bed', 1, '2027-01-04', 6.5),
  (2, 'Clear the race', NULL, 0, '2027-01-11', 2),
  (3, 'Mend the sluice', 'The label says "oak"', 0, NULL, 0.25);
