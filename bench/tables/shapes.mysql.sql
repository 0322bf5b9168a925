-- Additional data shapes. Load speed.mysql.sql first.
SET NAMES utf8mb4;
CREATE TABLE ten_rows AS SELECT * FROM orders WHERE id <= 10;
CREATE TABLE narrow AS SELECT seq AS id FROM seq_1_to_10000000;
CREATE TABLE quotes AS
SELECT seq AS id, REPEAT(CONCAT('„Łódź" 東京, "', seq, '" 🌊 '), 1 + seq % 9) AS quotation FROM seq_1_to_1000000;
CREATE TABLE blobs (id INT, body MEDIUMBLOB) AS
SELECT seq AS id, REPEAT(RANDOM_BYTES(1024), 256) AS body FROM seq_1_to_400;
CREATE VIEW orders_view AS SELECT * FROM orders;
