-- Random and boundary values of every type, alone and in arrays.
SELECT setseed(0.25) \gset
CREATE FUNCTION random_between(low float8, high float8) RETURNS float8 RETURN low + random() * (high - low);
CREATE FUNCTION random_digits(n int) RETURNS numeric
  RETURN (SELECT '0' || coalesce(string_agg(floor(random() * 10)::text, ''), '') FROM generate_series(1, (random() * n)::int))::numeric
         * CASE WHEN random() < 0.5 THEN -1 ELSE 1 END;

CREATE TABLE scalars AS SELECT i,
  random() < 0.5 AS flag,
  random_between(-32768, 32767)::int2 AS small,
  random_between(-2147483648, 2147483647)::int4 AS medium,
  random_digits(18)::int8 AS big,
  (i % 7 - 3)::int8 AS few,
  (random_between(-1, 1) * 10 ^ random_between(-30, 38))::float4 AS f4,
  random_between(-1, 1) * 10 ^ random_between(-290, 308) AS f8,
  (random_digits(9) * 1e-3)::numeric(9, 3) AS n9,
  (random_digits(18) * 1e-18)::numeric(18, 18) AS n18,
  random_digits(18)::numeric(18) AS whole,
  (random_digits(38) * 1e-10)::numeric(38, 10) AS n38,
  (i % 5 - 2)::numeric(20, 1) AS few38,
  (random_digits(50) * 1e-20)::numeric(50, 20) AS n50,
  (random_digits(3) * 100)::numeric(3, -2) AS hundreds,
  (random_digits(3) * 1e-5)::numeric(3, 5) AS tiny,
  date '1970-01-01' + random_between(-2400000, 9000000)::int AS d,
  time '00:00' + random() * interval '24 hours' AS t,
  timestamp 'epoch' + random_between(-6000, 20000) * interval '365 days' AS ts,
  timestamptz 'epoch' + random_between(-2500, 500) * interval '365 days' AS tstz,
  random_between(-1000, 1000) * interval '1 mon 2 days 3 s' AS span,
  md5(random()::text)::uuid AS id,
  ('00000000000000000' || left(md5(i::text), 15))::uuid AS near_id,
  substr(md5(random()::text)::bytea || '\x00ff'::bytea, (random() * 35)::int) AS raw,
  substr('NULL {"Łódź", 東京} \ 🌊' || md5(i::text), (random() * 20)::int, (random() * 40)::int) AS s,
  (ARRAY['', 'new', 'é'])[1 + i % 3] AS label,
  -- Repeats in most rows, and is unique in the rest.
  CASE WHEN i < 4500 THEN 'same' ELSE md5(i::text) END AS drifts,
  repeat(md5(i::text), 30) AS long,
  jsonb_build_object('i', i) AS doc
FROM generate_series(1, 5000) i;
INSERT INTO scalars (i, small, medium, big, f4, f8, n9, n38, d, t, ts) VALUES
  (5001, -32768, -2147483648, -9223372036854775808, '-Infinity', '-0', -999999.999, 1e-10 - 1e28, '4714-11-24 BC', '00:00', '4714-11-24 BC'),
  (5002, 32767, 2147483647, 9223372036854775807, 1e-45, 'NaN', 999999.999, 1e28 - 1e-10, '5874897-12-31', '23:59:59.999999', '200000-01-01');

CREATE TEMP VIEW columns AS
SELECT attnum, attname AS name, CASE atttypid::regtype::text
  WHEN 'real' THEN $$encode(float4send(@), 'hex')$$
  WHEN 'double precision' THEN $$CASE WHEN @ = 'NaN' THEN 'NaN' ELSE encode(float8send(@), 'hex') END$$
  WHEN 'date' THEN $$@ - date 'epoch'$$
  WHEN 'bytea' THEN $$encode(@, 'hex')$$
  WHEN 'uuid' THEN $$encode(uuid_send(@), 'hex')$$
  WHEN 'numeric' THEN '@::text'
  WHEN 'interval' THEN '@::text'
  WHEN 'jsonb' THEN '@::text'
  ELSE CASE WHEN atttypid::regtype::text LIKE 'time%' THEN '(extract(epoch FROM @) * 1e6)::int8' ELSE '@' END END AS plain
FROM pg_attribute WHERE attrelid = 'scalars'::regclass AND attnum > 1;

SELECT format('UPDATE scalars SET %s WHERE i <= 5000', string_agg(format('%I = CASE WHEN random() > 0.1 THEN %1$I END', name), ',' ORDER BY attnum))
FROM columns \gexec

-- The views *_plain have the server's own values, as rows.py converts them.
SELECT format('CREATE VIEW scalars_plain AS SELECT i, jsonb_build_array(i, %s) AS line FROM scalars',
              string_agg(replace(plain, '@', name), ',' ORDER BY attnum)),
       format('CREATE VIEW arrays AS SELECT i / 4 AS i, %s FROM scalars GROUP BY 1',
              string_agg(format('array_agg(%I ORDER BY i) AS %1$I', name), ',' ORDER BY attnum)),
       format('CREATE VIEW arrays_plain AS SELECT i / 4 AS i, jsonb_build_array(i / 4, %s) AS line FROM scalars GROUP BY 1',
              string_agg(format('jsonb_agg(%s ORDER BY i)', replace(plain, '@', name)), ',' ORDER BY attnum))
FROM columns \gexec

-- array_agg discards a decimal's precision.
CREATE VIEW decimal_arrays AS SELECT i, n9::numeric(9, 3)[], n18::numeric(18, 18)[], n38::numeric(38, 10)[] FROM arrays;
CREATE VIEW decimal_arrays_plain AS SELECT i, jsonb_build_array(i, n9::text[], n18::text[], n38::text[]) AS line FROM arrays;
