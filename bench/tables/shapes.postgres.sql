-- Additional data shapes. Load speed.postgres.sql first.
CREATE TABLE ten_rows AS SELECT * FROM orders WHERE id <= 10;
CREATE TABLE narrow AS SELECT g AS id FROM generate_series(1, 20000000) g;

SELECT 'CREATE TABLE wide AS SELECT ' || string_agg(
         (ARRAY['g + ' || c, 'left(md5((g + ' || c || ')::text), 6)',
                '(random() * 100)::real', 'date ''2024-01-01'' + g % 900'])[1 + c % 4] || ' AS c' || c, ', ')
       || ' FROM generate_series(1, 40000) g'
FROM generate_series(1, 500) c \gexec

SELECT 'CREATE TABLE nulls AS SELECT g AS id, ' || string_agg(
         'CASE WHEN random() < 0.03 THEN ' || (ARRAY['g', 'g::text'])[1 + c % 2] || ' END AS c' || c, ', ')
       || ' FROM generate_series(1, 1500000) g'
FROM generate_series(1, 40) c \gexec

CREATE TABLE quotes AS
SELECT g AS id, repeat('„Łódź" 東京, "' || g || '" 🌊 ', 1 + g % 9) AS quotation FROM generate_series(1, 1500000) g;

CREATE TABLE blobs AS
SELECT g AS id, (SELECT string_agg(sha512((g || ':' || i)::bytea), '') FROM generate_series(1, 4096) i) AS body
FROM generate_series(1, 600) g;

CREATE TYPE stage AS ENUM ('draft', 'in review', 'live');
CREATE TABLE arrays_and_enums AS
SELECT g AS id, ARRAY[g, g % 7, g % 1000] AS codes, ARRAY['a b', 'tag' || g % 50] AS tags,
       make_interval(days => g % 40, secs => g % 86400) AS duration, (enum_range(NULL::stage))[1 + g % 3] AS stage
FROM generate_series(1, 1500000) g;

CREATE VIEW orders_view AS SELECT * FROM orders;

CREATE TABLE partitioned (LIKE orders) PARTITION BY RANGE (id);
SELECT format('CREATE TABLE partitioned_%s PARTITION OF partitioned FOR VALUES FROM (%s) TO (%s)',
              p, p * 100000, (p + 1) * 100000)
FROM generate_series(0, 20) p \gexec
INSERT INTO partitioned SELECT * FROM orders;

CREATE TABLE todos_20m AS SELECT t.* FROM generate_series(1, 10), todos t;

VACUUM (FREEZE, ANALYZE);
