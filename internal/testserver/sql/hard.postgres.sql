-- Edge-case values for exporters. The tests define the expected output of each table.
-- Loads on PostgreSQL 15 and later, into an empty database.
CREATE TABLE decimals (bounded numeric(30, 25), rounded numeric(3, -2), free numeric);
INSERT INTO decimals VALUES
  (0.7182818284590452353602874, 4200, 0.000000042), (0, 0, 100000000),
  (-1, -100, 9007199254740993.10), (NULL, NULL, 1e300);

CREATE TABLE not_numbers (n numeric(8, 3), free numeric, f8 float8, f4 real);
INSERT INTO not_numbers VALUES
  (0, 0, '-0', 0), ('NaN', 'Infinity', 'NaN', 'Infinity'), (NULL, '-Infinity', '-Infinity', 'NaN');

CREATE TABLE floats (f8 float8, f4 real);
INSERT INTO floats VALUES
  (0.1::float8 + 0.2, 16777215), (1e15, 1e6), (999999999999999, 999999), (1e23, 0.000244140625),
  (0.0001, 0.00001), (5e-324, 1e-45), (1.7976931348623157e308, 3.4028235e38), (18014398509481992, 33554448);

CREATE TABLE times (d date, t time, tz timetz, ts timestamp, tstz timestamptz, i interval);
INSERT INTO times VALUES
  ('1970-01-01', '00:00', '00:00+05:30', 'epoch', 'epoch', '0'),
  ('0044-03-15 BC', '23:59:59.999999', '12:00-08', '0044-03-15 BC', '1969-12-31 23:59:59.25+00', '1 mon -3 days 00:00:00.5'),
  ('9999-12-31', '12:00', '12:00+00', '9999-12-31 23:59:59.999999', '1800-01-01 00:00+00', '-178000000 years'),
  (NULL, NULL, NULL, NULL, NULL, NULL);

CREATE TABLE far_times (d date, t time, ts timestamp, tstz timestamptz);
INSERT INTO far_times VALUES
  ('2024-01-01', '12:00', '2024-01-01', '2024-01-01 00:00+00'),
  ('infinity', '24:00', '294270-06-01', '-infinity');

CREATE TABLE strings (s text);
INSERT INTO strings VALUES
  (NULL), (''), ('NULL'), ('\N'), ('\.'), (' 007 '), ('x,y'), (E'say "hi"\r\nbye'), (E'tab\there\\'),
  (E'\x01\x7f'), ('Łódź 東京 🌊'), ('=1+1'), ('@SUM(A1)'), ('_x0041_'), ('1234567890123456789');

CREATE TABLE nested (tags text[], doc json, bin jsonb, raw bytea);
INSERT INTO nested VALUES
  (ARRAY['x,y', NULL, 'NULL', ''], E'{"n":\n12345678901234567890}', '{"a": [1, null]}', '\x00ffc328'),
  ('{}', 'null', '"text"', ''), (NULL, NULL, NULL, NULL);

CREATE TABLE shapes (a int[]);
INSERT INTO shapes VALUES ('{}'), (NULL), ('{NULL}'), ('{{1,2},{3,4}}'), ('[0:1]={5,6}');

CREATE TYPE mood AS ENUM ('ok', 'so so');
CREATE DOMAIN cents AS numeric(12, 2);
CREATE TYPE pair AS (n int, s text);
CREATE TABLE unusual (m mood, ms mood[], c cents, r daterange, p pair, ip inet, pad char(4), rel regclass, acl aclitem[], bits varbit);
INSERT INTO unusual VALUES
  ('ok', '{"so so"}', 1.50, '[2020-01-01,)', ROW(NULL, ''), '192.0.2.1', 'a', 'pg_class', acldefault('r', 10), '101');

CREATE TABLE names (id int);
CREATE TABLE "Names" ("Id" int, id int, "we""ird, x" int, gone int, twice int GENERATED ALWAYS AS (id * 2) STORED);
ALTER TABLE "Names" DROP COLUMN gone;
INSERT INTO "Names" VALUES (1, 2, 3);

CREATE TABLE partitioned (k int, v text) PARTITION BY LIST (k);
CREATE TABLE partitioned_one (v text, k int);
ALTER TABLE partitioned ATTACH PARTITION partitioned_one FOR VALUES IN (1);
CREATE TABLE partitioned_rest PARTITION OF partitioned DEFAULT;
INSERT INTO partitioned VALUES (1, 'a'), (NULL, 'b');
ANALYZE partitioned;

CREATE TABLE parent (k int);
CREATE TABLE child (extra text) INHERITS (parent);
INSERT INTO parent VALUES (1);
INSERT INTO child VALUES (2, 'x');

CREATE VIEW fails_late AS SELECT g, 1 / (500000 - g) AS x FROM generate_series(1, 900000) g;
CREATE VIEW huge_rows AS SELECT g, repeat(md5(g::text), 32768) AS s FROM generate_series(1, 5000) g;
