CREATE EXTENSION citext;
CREATE SCHEMA "Other";
COMMENT ON SCHEMA "Other" IS 'it''s odd';
GRANT USAGE ON SCHEMA "Other" TO READER;
CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE TYPE pair AS (a int, b text);
CREATE TYPE span AS RANGE (subtype = float8);
CREATE DOMAIN positive AS int CHECK (VALUE > 0);
CREATE SEQUENCE down INCREMENT -1;
SELECT nextval('down');
CREATE FUNCTION twice(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
  RETURN 2 * n; -- SET default_tablespace = '';
END $$;
CREATE TABLE kinds (
  id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, gone int, f float4, t text, b bytea, j jsonb, m mood, p pair, list text[], c citext, n positive,
  at timestamptz, doubled int GENERATED ALWAYS AS (twice(id)) STORED, state varchar(9) CHECK (state NOT IN ('x', 'it''s')));
ALTER TABLE kinds DROP COLUMN gone;
INSERT INTO kinds (f, t, b, j, m, p, list, c, n, at) VALUES
  (16777216, E'tab\t line\n back\\ "quote" (a,b) \\N \\.', '\x00ff5c', '{"a": "\n"}', 'sad', (1, 'x "y"'), '{"a b",NULL}', 'Ünï', 1, '2020-01-01 00:00+05'),
  ('NaN', '', '', 'null', 'glad', (NULL, NULL), '{}', ' ', NULL, 'infinity'), (NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
ALTER TABLE kinds ADD CONSTRAINT late CHECK (n > 5) NOT VALID;
CREATE INDEX some_kinds ON kinds (twice(n)) WHERE state IN ('a', 'b');
CREATE TABLE twins (n int, t text);
INSERT INTO twins VALUES (1, 'a'), (1, 'a'), (2, NULL);
CREATE TABLE nothing ();
INSERT INTO nothing DEFAULT VALUES;
CREATE UNLOGGED TABLE "Other"."a ""b" ("c d" serial PRIMARY KEY);
INSERT INTO "Other"."a ""b" DEFAULT VALUES;
CREATE TABLE events (id int, at date, PRIMARY KEY (id, at)) PARTITION BY RANGE (at);
CREATE TABLE events_old PARTITION OF events FOR VALUES FROM (MINVALUE) TO ('2021-01-01');
CREATE TABLE events_new PARTITION OF events DEFAULT;
INSERT INTO events VALUES (1, '2020-06-01'), (2, '2022-01-01');
CREATE TABLE history (what text);
CREATE TABLE old_history (since date) INHERITS (history);
INSERT INTO old_history VALUES ('older', '2000-01-01');
CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO history VALUES (TG_OP); RETURN NULL; END $$;
CREATE TRIGGER noted AFTER INSERT OR DELETE ON kinds FOR EACH ROW EXECUTE FUNCTION note();
CREATE VIEW glad AS SELECT id FROM kinds WHERE m = 'glad';
CREATE MATERIALIZED VIEW counted AS SELECT count(*) FROM glad;
CREATE MATERIALIZED VIEW unfilled AS SELECT 1 AS one WITH NO DATA;
CREATE STATISTICS together ON n, t FROM twins;
CREATE AGGREGATE total(int) (sfunc = int4pl, stype = int);
ALTER TABLE twins ENABLE ROW LEVEL SECURITY;
CREATE POLICY few ON twins USING (n > 1);
GRANT SELECT (n) ON twins TO READER;
ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT SELECT ON TABLES TO READER;
ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC;
SELECT lo_from_bytea(4242, 'large');
