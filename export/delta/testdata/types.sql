CREATE TYPE mood AS ENUM ('calm');
CREATE TYPE pair AS (a int, b text);
CREATE DOMAIN cents AS bigint;
CREATE TABLE t AS SELECT
    1 AS id, true AS flag, 2::int2 AS small, 9223372036854775807 AS big, 4294967295::oid AS object,
    0.5::real AS single, 1e300::float8 AS double, 1.50::numeric(6, 2) AS price, 1.25::numeric AS unconstrained,
    1e45::numeric(50) AS wide, 1200::numeric(3, -2) AS rounded, 1.5::money AS cash, 5::cents AS domain,
    'größe'::text AS text, 'a'::char(3) AS padded, '\x00ff'::bytea AS bytes, B'101' AS bits, 'calm'::mood AS enum,
    '2027-01-06'::date AS day, '24:00'::time AS clock, '12:00+02'::timetz AS zoned_clock,
    '2027-01-06 12:00:00.000001'::timestamp AS local, '2027-01-06 12:00+02'::timestamptz AS zoned,
    '1 year -3 days 0.000001 seconds'::interval AS period, 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid AS uuid,
    '{"a":  1}'::json AS json, '{"a":1}'::jsonb AS jsonb, '<a/>'::xml AS xml, '10.0.0.1/8'::inet AS address,
    int4range(1, 3) AS range, (1, 'x y')::pair AS composite, point(1, 2) AS point, 'a b'::tsvector AS words,
    '{1,NULL}'::int[] AS integers, '{a,"b c"}'::text[] AS texts, '{1.5}'::numeric[] AS decimals,
    '{a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11}'::uuid[] AS uuids, '{2027-01-06 12:00}'::timestamp[] AS locals;
INSERT INTO t (id) VALUES (2);
