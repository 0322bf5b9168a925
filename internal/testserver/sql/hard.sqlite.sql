-- Edge-case values for exporters. The tests define the expected output of each table.
CREATE TABLE zero_bytes (t TEXT, b BLOB);
INSERT INTO zero_bytes VALUES ('ab' || char(0) || 'cd', x'410042');

CREATE TABLE mixed (n INTEGER, d DATETIME);
INSERT INTO mixed VALUES (1, 1700000000), ('', '2024-01-01 10:00'), (2.5, 'soon');

CREATE TABLE reals (r REAL);
INSERT INTO reals VALUES (0.1 + 0.2), (1), (9e999);

CREATE TABLE bad_text (t TEXT);
INSERT INTO bad_text VALUES ('fine'), (CAST(x'c328' AS TEXT));

CREATE TABLE sparse_keys (id INTEGER PRIMARY KEY);
INSERT INTO sparse_keys VALUES (-9223372036854775808), (-1), (0), (9223372036854775807);

CREATE TABLE no_rowid (k TEXT PRIMARY KEY, v) WITHOUT ROWID;
INSERT INTO no_rowid VALUES ('a', 1), ('b', NULL);

CREATE TABLE own_rowid (rowid TEXT, v);
INSERT INTO own_rowid VALUES ('x', 1), (NULL, 2);
