package sql

import (
	"sync"

	"github.com/chronoguard/chronoguard/internal/lang/words"
)

// isPure reports whether a function is built in and has no effect. Each is
// listed by its whole name: PostGIS's ST_RemoveIsoNode writes, as may a function
// of the user's own that is called json_patch_row.
func isPure(function string) bool { return pureFunctions()[function] }

var pureFunctions = sync.OnceValue(func() words.Set {
	all := upper(common + " " + tSQL + " " + duckDB + " " + clickHouse + " " + snowflake + " " + bigQuery)
	for prefix, endings := range families {
		for ending := range upper(endings) {
			all[prefix+ending] = true
		}
	}
	// ClickHouse makes the names of aggregates and conversions from parts.
	for aggregate := range upper(clickHouseAggregates) {
		for _, combinator := range []string{"", "IF", "ARRAY", "DISTINCT", "MERGE", "STATE", "ORNULL", "ORDEFAULT", "MAP"} {
			all[aggregate+combinator] = true
		}
	}
	for target := range upper(clickHouseTypes) {
		for _, fallback := range []string{"", "ORNULL", "ORZERO", "ORDEFAULT"} {
			all["TO"+target+fallback] = true
		}
	}
	return all
})

// common has the functions of PostgreSQL, MySQL and SQLite.
const common = `count sum avg min max total every bool_and bool_or bit_and bit_or bit_xor string_agg group_concat listagg
		stddev stddev_pop stddev_samp std variance var_pop var_samp corr covar_pop covar_samp median mode any_value
		percentile_cont percentile_disc row_number rank dense_rank percent_rank cume_dist ntile lag lead first_value last_value nth_value
		coalesce nullif ifnull isnull nvl if iif greatest least cast convert try_cast typeof pg_typeof extract
		abs ceil ceiling floor round trunc truncate sign mod pow power sqrt cbrt exp ln log log2 log10 pi degrees radians
		sin cos tan asin acos atan atan2 cot random rand width_bucket gcd lcm
		lower upper lcase ucase initcap length len char_length character_length octet_length bit_length concat concat_ws
		substr substring substring_index mid left right trim ltrim rtrim btrim lpad rpad replace translate overlay reverse repeat
		position strpos instr locate split_part starts_with format printf ascii chr unicode hex unhex encode decode to_hex
		quote quote_ident quote_literal quote_nullable md5 sha1 sha2 sha256 crc32 digest field find_in_set elt space soundex
		similarity levenshtein unaccent glob strcmp to_base64 from_base64 string_to_array cardinality unnest
		generate_series generate_subscripts row_to_json to_json to_jsonb json jsonb to_char to_date to_timestamp to_number
		now date age date_trunc date_part date_bin date_add date_sub adddate subdate datediff timediff timestampdiff timestampadd
		date_format time_format str_to_date strftime julianday unixepoch unix_timestamp from_unixtime convert_tz timezone
		make_date make_time make_interval make_timestamp justify_interval clock_timestamp statement_timestamp time_bucket
		current_date current_time current_timestamp localtime localtimestamp curdate curtime sysdate utc_timestamp utc_date
		year month day hour minute second week quarter weekday dayofweek dayofmonth dayofyear dayname monthname yearweek last_day
		daterange tsrange tstzrange int4range numrange isempty to_tsvector to_tsquery plainto_tsquery phraseto_tsquery
		websearch_to_tsquery ts_rank ts_rank_cd ts_headline setweight bm25 snippet highlight
		version sqlite_version database schema user current_user session_user current_database current_schema current_schemas
		current_setting connection_id found_rows changes last_insert_rowid currval lastval uuid gen_random_uuid uuid_generate_v4
		inet_aton inet_ntoa host inet_server_addr inet_client_addr format_type obj_description col_description to_regclass
		has_table_privilege has_schema_privilege has_database_privilege has_column_privilege pg_has_role pg_backend_pid
		pg_size_pretty pg_relation_size pg_total_relation_size pg_table_size pg_indexes_size pg_database_size pg_column_size
		pg_table_is_visible pg_is_in_recovery pg_postmaster_start_time pg_blocking_pids pg_current_wal_lsn pg_wal_lsn_diff
		pg_last_wal_replay_lsn pg_last_xact_replay_timestamp pg_encoding_to_char num_nulls num_nonnulls
	array_agg jsonb_agg nvl2 regexp uuidv4 uuidv7 to_regtype to_regproc to_regrole pg_size_bytes pg_tablespace_size pg_relation_filepath
	pg_function_is_visible pg_type_is_visible pg_partition_tree pg_last_wal_receive_lsn pg_options_to_table shobj_description aclexplode
	has_function_privilege has_sequence_privilege enum_range string_to_table convert_from convert_to to_ascii isfinite justify_days justify_hours
	transaction_timestamp make_timestamptz int8range word_similarity sha512 bin conv char_len timeofday from_days to_days sec_to_time time_to_sec
	makedate weekofyear period_diff bin_to_uuid uuid_to_bin inet6_ntoa inet6_aton zeroblob randomblob likely unlikely`

// families has the functions that share a prefix, by the rest of their names.
var families = map[string]string{
	"JSON_": jsonEndings + ` array arrayagg array_append array_insert contains contains_path depth exists extract extract_array extract_scalar extract_string
		group_array group_object insert keys length merge merge_patch merge_preserve modify objectagg overlaps patch query query_array quote remove replace
		search serialize storage_size structure table tree type unquote valid value value_array`,
	"JSONB_": jsonEndings + " array exists exists_all exists_any extract insert path_exists path_match path_query path_query_array path_query_first set_lax",
	"ARRAY_": `append cat compact concat concat_agg construct construct_compact contains dims distinct except extract fill first flatten has has_all has_any intersection
		join last length lower max min ndims position positions prepend remove replace reverse size slice sort to_json to_string union_agg unique_agg upper`,
	"REGEXP_": "contains count extract extract_all full_match instr like match matches replace split_to_array split_to_table substr substr_all",
	"REGR_":   "avgx avgy count intercept r2 slope sxx sxy syy",
	"PG_GET_": `constraintdef expr function_arguments function_identity_arguments function_result functiondef indexdef keywords partkeydef ruledef
		serial_sequence statisticsobjdef triggerdef userbyid viewdef`,
	"PG_STAT_GET_": `activity backend_activity backend_idset backend_pid blocks_fetched blocks_hit db_numbackends dead_tuples last_analyze_time last_autovacuum_time
		last_vacuum_time live_tuples numscans tuples_deleted tuples_fetched tuples_inserted tuples_returned tuples_updated`,
	"PRAGMA_": "table_info table_xinfo table_list index_info index_list index_xinfo foreign_key_check foreign_key_list database_list database_size storage_info",
	"ST_": `area asbinary asewkt asgeojson asmvt asmvtgeom assvg astext aswkt azimuth boundary buffer centroid closestpoint clusterdbscan clusterkmeans collect contains
		containsproperly convexhull coveredby covers crosses difference dimension disjoint distance distance_sphere distancesphere distancespheroid dump dumppoints
		dwithin endpoint envelope equals expand extent exteriorring force2d geogfromgeojson geogfromtext geographyfromtext geogpoint geohash geometryn geometrytype
		geomfromewkt geomfromgeojson geomfromtext geomfromwkb intersection intersects isclosed isempty issimple isvalid isvalidreason latitude length
		lineinterpolatepoint linelocatepoint linemerge longitude makeenvelope makeline makepoint makepolygon makevalid multi npoints numgeometries numpoints
		overlaps perimeter point pointfromtext pointn pointonsurface project relate reverse setsrid simplify simplifypreservetopology snaptogrid srid startpoint
		symdifference tileenvelope touches transform translate union within x xmax xmin y ymax ymin z`,
	"LIST_": "aggregate append avg concat contains count distinct element extract filter has max min position reduce reverse slice sort sum transform unique value",
	"READ_": "blob csv csv_auto json json_auto ndjson ndjson_auto parquet text xlsx",
	"TRY_":  "convert parse parse_json strptime to_boolean to_date to_decimal to_double to_number to_time to_timestamp",
}

const jsonEndings = `agg array_elements array_elements_text array_length build_array build_object each each_text extract_path extract_path_text object
	object_agg object_keys populate_record populate_recordset pretty set strip_nulls to_record to_recordset typeof`

const tSQL = `getdate getutcdate sysdatetime sysutcdatetime sysdatetimeoffset dateadd datediff_big datename datepart datetrunc datefromparts datetimefromparts
	eomonth isdate isnumeric isjson switchoffset todatetimeoffset charindex patindex datalength stuff replicate str nchar quotename string_split string_escape
	difference choose parse parsename count_big stdev stdevp var varp square atn2 checksum binary_checksum checksum_agg hashbytes newid openjson grouping_id
	object_id object_name object_schema_name object_definition objectproperty objectpropertyex columnproperty indexproperty serverproperty databasepropertyex
	col_name col_length db_id db_name schema_id schema_name type_name user_name suser_name suser_sname host_name app_name scope_identity ident_current
	is_member is_srvrolemember has_perms_by_name stats_date contains freetext`

const duckDB = `arg_max arg_min argmax argmin max_by min_by approx_count_distinct approx_quantile quantile_cont quantile_disc count_if countif first last list histogram
	product kurtosis skewness entropy mad epoch epoch_ms strptime date_diff datesub today range struct_pack struct_extract map map_keys map_values str_split
	string_split_regex ends_with prefix suffix strlen hash flatten parquet_scan parquet_schema parquet_metadata sniff_csv
	duckdb_tables duckdb_columns duckdb_views duckdb_schemas duckdb_databases duckdb_indexes duckdb_constraints duckdb_settings duckdb_extensions duckdb_functions`

const clickHouseAggregates = `count sum avg min max any anylast argmin argmax uniq uniqexact uniqcombined uniqhll12 grouparray groupuniqarray topk median
	quantile quantiles quantileexact quantiletiming quantiletdigest stddevpop stddevsamp varpop varsamp avgweighted`

const clickHouseTypes = `int8 int16 int32 int64 int128 uint8 uint16 uint32 uint64 float32 float64 decimal32 decimal64 decimal128 string fixedstring bool uuid
	date date32 datetime datetime64 ipv4 ipv6 nullable lowcardinality typename timezone unixtimestamp unixtimestamp64milli
	year quarter month week isoweek dayofyear dayofmonth dayofweek hour minute second monday yyyymm yyyymmdd
	startofyear startofquarter startofmonth startofweek startofday startofhour startofminute startofsecond startoffiveminutes startoffifteenminutes startofinterval
	intervalsecond intervalminute intervalhour intervalday intervalweek intervalmonth`

const clickHouse = `now64 yesterday multiif assumenotnull isnotnull notempty empty has hasall hasany indexof tuple tupleelement numbers intdiv modulo bitand bitor
	formatdatetime formatreadablesize formatreadablequantity formatreadabletimedelta parsedatetimebesteffort parsedatetimebesteffortornull fromunixtimestamp
	adddays addhours addminutes addmonths subtractdays subtracthours subtractminutes subtractmonths splitbychar splitbystring startswith endswith replaceall replaceone
	replaceregexpall extractall positioncaseinsensitive lengthutf8 lowerutf8 upperutf8 arrayjoin arraymap arrayfilter arrayexists arraycount arraysum arraysort
	arrayreversesort arraydistinct arrayconcat arrayslice arrayelement arrayflatten arraystringconcat mapkeys mapvalues mapcontains jsonextract jsonextractstring
	jsonextractint jsonextractuint jsonextractfloat jsonextractbool jsonextractraw jsonextractarrayraw jsonhas cityhash64 siphash64 domain currentdatabase
	currentuser hostname uptime dictget dictgetordefault windowfunnel laginframe leadinframe`

const snowflake = `iff zeroifnull nullifzero equal_null div0 div0null parse_json object_construct object_agg object_keys get get_path get_ddl split split_to_table
	strtok to_varchar to_decimal to_numeric to_double to_boolean to_time to_variant to_array to_object to_timestamp_ntz to_timestamp_ltz to_timestamp_tz
	convert_timezone date_from_parts timestamp_from_parts time_slice timeadd add_months months_between next_day previous_day dayofweekiso weekiso
	approx_percentile ratio_to_report booland_agg boolor_agg hll generator seq4 seq8 uniform uuid_string editdistance
	current_account current_region current_role current_version current_warehouse last_query_id result_scan`

const bigQuery = `safe_cast safe_divide safe_add safe_subtract safe_multiply ieee_divide logical_and logical_or approx_quantiles approx_top_count contains_substr
	format_date format_datetime format_timestamp parse_date parse_datetime parse_timestamp current_datetime timestamp_add timestamp_sub timestamp_diff
	timestamp_trunc timestamp_seconds timestamp_millis timestamp_micros datetime_add datetime_sub datetime_diff datetime_trunc time_diff unix_date unix_seconds
	unix_millis unix_micros generate_array generate_date_array generate_timestamp_array generate_uuid farm_fingerprint to_json_string byte_length
	is_nan is_inf int64 float64 bool string safe_offset ordinal safe_ordinal`
