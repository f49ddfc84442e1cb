-- A digest of all that the catalog says of each part of the relations named in $1. It shares nothing with objects.sql.
-- It takes whole rows, and leaves out only what differs between two equal objects: ids, places and statistics.
WITH rel AS (
  SELECT oid FROM pg_class WHERE oid IN (SELECT to_regclass(name) FROM unnest($1::text[]) name)
),
facts(name, fact) AS (
  SELECT c.oid::regclass::text,
    to_jsonb(c) - '{oid,relnamespace,reltype,relfilenode,relpages,reltuples,relallvisible,relallfrozen,reltoastrelid,relhasindex,relnatts,relhasrules,relhastriggers,relhassubclass,relrewrite,relfrozenxid,relminmxid,relpartbound,relacl}'::text[]
    || jsonb_build_object(
      'bound', pg_get_expr(relpartbound, c.oid),
      'rights', (SELECT array_agg(right_::text ORDER BY right_::text) FROM unnest(coalesce(relacl, acldefault('r', relowner))) right_),
      'parents', (SELECT array_agg(inhparent::regclass::text ORDER BY inhseqno) FROM pg_inherits WHERE inhrelid = c.oid),
      'toast', (SELECT t.reloptions FROM pg_class t WHERE t.oid = c.reltoastrelid),
      'index', (SELECT to_jsonb(i) - '{indexrelid,indrelid,indkey,indexprs,indpred,indcheckxmin}'::text[] FROM pg_index i WHERE indexrelid = c.oid))
  FROM pg_class c WHERE c.oid IN (SELECT oid FROM rel UNION SELECT indexrelid FROM pg_index WHERE indrelid IN (SELECT oid FROM rel))
  UNION ALL
  SELECT format('the column %s.%I', attrelid::regclass, attname),
    to_jsonb(a) - '{attrelid,attnum,atttypid,attndims,attcacheoff,atthasmissing,attmissingval,attacl}'::text[]
    || jsonb_build_object(
      'place', row_number() OVER (PARTITION BY attrelid ORDER BY attnum), 'type', format_type(atttypid, NULL),
      'default', (SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = attrelid AND adnum = attnum),
      'rights', (SELECT array_agg(right_::text ORDER BY right_::text) FROM unnest(attacl) right_))
  FROM pg_attribute a WHERE attrelid IN (SELECT oid FROM rel) AND attnum > 0 AND NOT attisdropped
  UNION ALL
  SELECT format('the constraint %I of %s', conname, conrelid::regclass),
    to_jsonb(k) - '{oid,connamespace,conrelid,conindid,confrelid,conkey,confkey,confdelsetcols,conbin}'::text[]
  FROM pg_constraint k WHERE conparentid = 0 AND (conrelid IN (SELECT oid FROM rel) OR confrelid IN (SELECT oid FROM rel))
    AND NOT (contype = 'n' AND coninhcount > 0)
  UNION ALL
  SELECT format('the trigger %I of %s', tgname, tgrelid::regclass),
    to_jsonb(t) - '{oid,tgrelid,tgparentid,tgconstrrelid,tgconstrindid,tgconstraint,tgattr,tgqual}'::text[]
  FROM pg_trigger t WHERE tgrelid IN (SELECT oid FROM rel) AND (NOT tgisinternal OR tgconstraint = 0)
)
SELECT name, left(md5(fact::text), 12) FROM facts
