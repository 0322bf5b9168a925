-- Random values on both sides of Excel's limits. The view random_expected has
-- the server's own text of each, in the form that read.py prints.
SELECT setseed(0.25) \gset
CREATE TABLE random_values AS SELECT i,
  ((random() - 0.5) * 10 ^ (random() * 18))::int8 AS big,
  ((random() - 0.5) * 10 ^ (random() * 15))::int8 AS small,
  ((random() - 0.5) * 10 ^ (random() * 15))::numeric + (i % 2) * random()::numeric AS n,
  random() * 1000 + 0.001 AS f,
  date '1800-01-01' + (random() * 3100000)::int AS d,
  (time '00:00' + random() * interval '23 hours')::time(3) + (i % 3 = 0)::int * interval '1 us' AS t,
  (timestamp '1800-01-01' + random() * interval '3100000 days')::timestamp(3) + (i % 3 = 0)::int * interval '1 us' AS ts,
  timestamptz 'epoch' + random() * interval '20000 days' AS tstz,
  (SELECT string_agg((ARRAY[' ', '_', '_x', '_x0041', '&', '<', '>', ']]>', E'\r', E'\n', E'\t', E'\x02', 'é', '🌊', U&'\FFFE', '=', 'plain text'])
     [1 + floor(random() * 17)], '') FROM generate_series(0, i % 9)) AS s
FROM generate_series(1, 1500) i;

CREATE FUNCTION build_cell(type text, v anyelement, is_typed bool) RETURNS jsonb LANGUAGE sql
  AS $$ SELECT CASE WHEN is_typed THEN jsonb_build_object(type, v::text) ELSE to_jsonb(v::text) END $$;
CREATE VIEW random_expected AS SELECT i, jsonb_build_array(
  build_cell('number', i, true),
  big::text,
  build_cell('number', small, true),
  build_cell('number', trim_scale(round(n, 14 - floor(log(abs(n)))::int)), true),
  build_cell('number', f, true),
  build_cell('date', d, d BETWEEN '1900-03-01' AND '9999-12-31'),
  build_cell('time', date_trunc('milliseconds', t::interval), true),
  CASE WHEN ts::date BETWEEN '1900-03-01' AND '9999-12-31'
    THEN build_cell('time', date_trunc('milliseconds', ts), true) ELSE to_jsonb(ts::text) END,
  build_cell('time', date_trunc('milliseconds', tstz)::timestamp || ' Asia/Kolkata', true),
  s) AS line
FROM random_values;
