-- What the relations named in $1 have that objects.sql does not make again, or that this role could not.
-- Each row has the table, view or index, and the end of a sentence about it. It runs with an empty search_path.
WITH rel AS (
  SELECT c.*, (SELECT inhparent FROM pg_inherits WHERE inhrelid = c.oid LIMIT 1) AS parent
  FROM pg_class c WHERE oid IN (SELECT to_regclass(name) FROM unnest($1::text[]) name)
),
col AS (
  SELECT a.*, pg_get_expr(adbin, adrelid) AS fallback, row_number() OVER (PARTITION BY attrelid ORDER BY attnum) AS place
  FROM pg_attribute a LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
  WHERE attrelid IN (SELECT oid FROM rel UNION SELECT parent FROM rel) AND attnum > 0 AND NOT attisdropped
),
serial AS (
  SELECT s.*, d.refobjid AS owning FROM pg_depend d JOIN pg_class s ON s.oid = d.objid AND s.relkind = 'S'
  WHERE d.classid = 'pg_class'::regclass AND d.refobjid IN (SELECT oid FROM rel)
)
SELECT oid::regclass::text, what FROM rel, LATERAL (VALUES
  (NOT pg_has_role(relowner, 'USAGE'), 'belongs to another role'),
  (NOT has_schema_privilege(relowner, relnamespace, 'CREATE') OR NOT has_schema_privilege(relnamespace, 'CREATE'), 'is in a schema in which this role may make nothing'),
  (relkind = 'm', 'is a materialized view, whose rows are not kept'),
  (relkind = 'r' AND NOT relispartition AND EXISTS (SELECT FROM pg_inherits WHERE oid IN (inhrelid, inhparent)), 'takes part in inheritance'),
  (reloftype <> 0, 'is a typed table'),
  (relam NOT IN (0, (SELECT a.oid FROM pg_am a WHERE amname = 'heap')), 'has an access method of its own'),
  (relreplident = 'i' OR relreplident <> 'd' AND relkind = 'p', 'has a replica identity of its own'),
  (EXISTS (SELECT FROM pg_class t WHERE t.oid = rel.reltoastrelid AND t.reloptions IS NOT NULL), 'has TOAST options'),
  (EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = rel.oid AND deptype = 'e'), 'belongs to an extension'),
  (EXISTS (SELECT FROM pg_seclabel WHERE classoid = 'pg_class'::regclass AND objoid = rel.oid), 'has a security label'),
  (NOT relacl @> acldefault('r', relowner), 'has rights that its owner has given up'),
  (EXISTS (SELECT FROM aclexplode(relacl) WHERE grantor <> relowner), 'has grants by another role than its owner'),
  (EXISTS (SELECT FROM serial s WHERE owning = rel.oid AND (NOT s.relacl @> acldefault('s', s.relowner) OR s.relpersistence <> rel.relpersistence)), 'has a sequence with settings of its own'),
  (EXISTS (SELECT FROM col WHERE attrelid = rel.oid AND to_jsonb(col) ->> 'attcompression' <> ''), 'has a column with a compression of its own'),
  (EXISTS (SELECT FROM col WHERE attrelid = rel.oid AND relkind = 'v' AND fallback IS NOT NULL), 'is a view with defaults'),
  (relispartition AND EXISTS (
    SELECT place, attname, attnotnull, attstorage, fallback FROM col WHERE attrelid = rel.oid
    EXCEPT SELECT place, attname, attnotnull, attstorage, fallback FROM col WHERE attrelid = rel.parent), 'is a partition whose columns have defaults, checks or an order of their own'),
  (EXISTS (SELECT FROM pg_trigger t JOIN pg_trigger p ON p.oid = t.tgparentid WHERE t.tgrelid = rel.oid AND t.tgenabled <> p.tgenabled), 'is a partition with a trigger that is switched on its own'),
  (EXISTS (SELECT FROM pg_trigger WHERE tgrelid = rel.oid AND tgisinternal AND tgparentid = 0 AND tgenabled <> 'O'), 'has a foreign key that is switched off'),
  (EXISTS (SELECT FROM pg_constraint k JOIN col ON attrelid = conrelid AND attnum = conkey[1]
    WHERE conrelid = rel.oid AND contype = 'n' AND (NOT convalidated OR connoinherit OR NOT relispartition AND conname <> relname || '_' || attname || '_not_null')),
    'has a NOT NULL constraint with a name or settings of its own'),
  (EXISTS (SELECT FROM pg_constraint k JOIN pg_class child ON child.oid = conrelid WHERE confrelid = rel.oid AND NOT pg_has_role(child.relowner, 'USAGE')),
    'is referred to by a table of another role'),
  (EXISTS (SELECT FROM pg_constraint WHERE contype = 'f' AND rel.oid IN (conrelid, confrelid) AND (row_security_active(conrelid) OR row_security_active(confrelid))),
    'has a foreign key to or from a table that hides rows from this role'),
  (EXISTS (SELECT FROM pg_constraint WHERE conrelid = rel.oid AND contype = 'f' AND NOT has_any_column_privilege(confrelid, 'REFERENCES')),
    'refers to a table that this role may not refer to')
) features(holds, what) WHERE holds
UNION ALL
SELECT i.oid::regclass::text, what FROM rel JOIN pg_index ON indrelid = rel.oid JOIN pg_class i ON i.oid = indexrelid, LATERAL (VALUES
  (indisclustered, 'is the index that its table is clustered on'),
  (indisreplident, 'is the replica identity of its table'),
  (NOT indisvalid, 'is an index that is not valid'),
  (i.reltablespace <> 0, 'is an index in a tablespace of its own'),
  (i.reloptions IS NOT NULL AND EXISTS (SELECT FROM pg_constraint WHERE conindid = i.oid AND contype IN ('p', 'u')), 'is a key with storage options'),
  (EXISTS (SELECT FROM pg_attribute WHERE attrelid = i.oid AND attstattarget >= 0), 'is an index with a statistics target'),
  (i.relispartition AND i.relname !~ '_(pkey|key|idx|excl)$' OR i.relispartition AND NOT starts_with(i.relname, rel.relname || '_'), 'is the index of a partition, with a name of its own')
) features(holds, what) WHERE holds
