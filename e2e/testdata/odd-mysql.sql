SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO';
CREATE TABLE kinds (
  id bigint unsigned AUTO_INCREMENT PRIMARY KEY, f float, d double, money decimal(30,10), t text, old varchar(9) CHARACTER SET latin1,
  wide varchar(9) CHARACTER SET utf16, b blob, fixed binary(3), flags bit(10), j json, e enum('2', '1', 'it''s'), s set('a', 'b'), y year,
  day date, at timestamp(3) NULL, span time, place point, padded int(5) zerofill, doubled double AS (f * 2) STORED, half double AS (d / 2) VIRTUAL);
INSERT INTO kinds (id, f, d, money, t, old, wide, b, fixed, flags, j, e, s, y, day, at, span, place, padded) VALUES
  (0, 16777216, 0.1, 12345678901234567890.0123456789, 'tab\t line\n back\\ \\N ''q'' 😀', 'Ünï', 'Ünï', X'00ff5c0a', X'00', b'1000000001', '{"a": 1.5}',
    '1', 'a,b', 0, '0000-00-00', '2020-01-01 00:00:00.123', '-838:59:59', POINT(1, 2), 7),
  (9007199254740993, 0.1, 1e300, 0, '', '', '', '', '', 0, 'null', 'it''s', '', 2155, '2020-02-29', NULL, '00:00:00', NULL, 0),
  (9007199254740992, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
CREATE TABLE `a ``b` (`c d` varchar(9), e binary(2), own varchar(9) COLLATE utf8mb4_bin, PRIMARY KEY (`c d`, e));
INSERT INTO `a ``b` VALUES ('Ü ', X'0001', 'x');
CREATE TABLE twins (n int, t text);
INSERT INTO twins VALUES (1, 'a'), (1, 'a'), (2, NULL);
CREATE TABLE plain (id int PRIMARY KEY) ENGINE = MyISAM;
INSERT INTO plain VALUES (1);
CREATE TABLE history (id int AUTO_INCREMENT PRIMARY KEY, what text);
CREATE TABLE watched (id int PRIMARY KEY, name varchar(9) DEFAULT 'x') PARTITION BY HASH (id) PARTITIONS 2;
INSERT INTO watched (id) VALUES (1), (2);
SET sql_mode = 'ANSI_QUOTES';
CREATE TRIGGER second AFTER INSERT ON watched FOR EACH ROW BEGIN INSERT INTO "history" (what) VALUES ('insert'); END;
CREATE TRIGGER first AFTER INSERT ON watched FOR EACH ROW PRECEDES second BEGIN INSERT INTO history (what) VALUES ('before that'); END;
SET sql_mode = DEFAULT;
CREATE TRIGGER gone AFTER DELETE ON watched FOR EACH ROW BEGIN INSERT INTO history (what) VALUES ('delete'); END;
CREATE FUNCTION twice(n int) RETURNS int DETERMINISTIC BEGIN RETURN 2 * n; END;
CREATE PROCEDURE tidy() BEGIN DELETE FROM twins; SELECT 'done'; END;
CREATE VIEW outer_view AS SELECT twice(id) AS id FROM watched;
CREATE VIEW inner_view AS SELECT id FROM outer_view;
CREATE EVENT nightly ON SCHEDULE EVERY 1 DAY STARTS '2037-01-01' DISABLE DO BEGIN DELETE FROM twins; END;
