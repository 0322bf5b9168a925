-- Edge-case values for exporters. The tests define the expected output of each table.
SET NAMES utf8mb4;
SET sql_mode = '';

CREATE TABLE numbers (f FLOAT, flag TINYINT(1), d DECIMAL(65, 30), bits BIT(3), y YEAR);
INSERT INTO numbers VALUES (16777215, 7, 0.000000000000000000000000000001, b'101', 2024), (1.2345678, -3, -1, b'0', NULL);

CREATE TABLE zero_dates (d DATE, t TIME);
INSERT INTO zero_dates VALUES ('0000-00-00', '00:00:00'), ('1987-00-12', '-838:59:59'), (NULL, NULL);

SET time_zone = '+05:30';
CREATE TABLE zoned (ts TIMESTAMP(6) NULL, dt DATETIME(6));
INSERT INTO zoned VALUES ('2024-05-01 12:00:00.000001', '2024-05-01 12:00:00.000001');

CREATE TABLE strings (`a,b` TEXT CHARACTER SET utf8mb4, raw VARBINARY(4), old VARCHAR(4) CHARACTER SET latin1);
INSERT INTO strings VALUES ('it''s 🌊', 0x00FFC328, _latin1 0xE9), ('NULL', '', ''), (NULL, NULL, NULL);

CREATE TABLE hidden (a INT, h INT INVISIBLE, g INT AS (a * 2) STORED);
INSERT INTO hidden (a, h) VALUES (1, 9);

CREATE TABLE sparse_keys (id BIGINT UNSIGNED PRIMARY KEY);
INSERT INTO sparse_keys VALUES (0), (1), (9223372036854775808), (18446744073709551615);
