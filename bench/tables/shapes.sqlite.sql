-- Additional data shapes. Load speed.sqlite.sql first.
CREATE TABLE ten_rows AS SELECT * FROM orders WHERE id <= 10;
CREATE TABLE narrow AS SELECT value AS id FROM generate_series(1, 10000000);
CREATE TABLE quotes AS
SELECT value AS id, replace(printf('%.*c', 1 + value % 9, 'x'), 'x', '„Łódź" 東京, "' || value || '" 🌊 ') AS quotation
FROM generate_series(1, 1000000);
CREATE TABLE blobs AS SELECT value AS id, randomblob(262144) AS body FROM generate_series(1, 400);
CREATE VIEW orders_view AS SELECT * FROM orders;
