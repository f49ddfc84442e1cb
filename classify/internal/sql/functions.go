package sql

import (
	"strings"

	"github.com/chronoguard/chronoguard/classify/internal/effect"
	"github.com/chronoguard/chronoguard/internal/words"
)

// calls finds functions that are not known to be free of side effects.
func (s statement) calls() effect.Effect {
	for i := range s {
		if s.at(i+1) != "(" || s[i].kind == symbol || s[i].kind == str {
			continue
		}
		qualified := s.at(i-1) == "." && s.at(i-2) != "PG_CATALOG"
		// SQLite reads @name(…) as one variable, whatever quotes are inside.
		variable := s.at(i-1) == "@" || s.at(i-1) == "#" || s.at(i-1) == ":" && s.at(i-2) != ":"
		if qualified || variable || !pure(s.at(i)) && !s.listsColumns(i) {
			return effect.Unclear("the SQL calls " + s[i].raw + "(), which may have side effects").Worse(s.destructiveCalls())
		}
	}
	return effect.Effect{}
}

func (s statement) destructiveCalls() effect.Effect {
	for i := range s {
		if s.at(i+1) == "(" && s[i].kind == word || s.at(i-1) == "CALL" {
			if destroyingWords.Any(strings.Split(s[i].text, "_")) && s[i].text != "TRUNCATE" && s.at(i-1) != "INTO" && s.at(i-1) != "TABLE" {
				return effect.Destroy("the SQL calls " + s[i].raw + "()")
			}
		}
	}
	return effect.Effect{}
}

// listsColumns recognises the name of an alias or a CTE before its columns.
func (s statement) listsColumns(i int) bool {
	if previous := s.at(i - 1); previous == "AS" || previous == "WITH" || previous == "RECURSIVE" {
		return true
	}
	j := i + 2
	for j < len(s) && s[j].kind != symbol && s.at(j+1) == "," {
		j += 2
	}
	return s.at(i-1) == "," && s.at(j+1) == ")" && s.at(j+2) == "AS" && s.at(j+3) == "("
}

func pure(function string) bool {
	if beforeBrackets[function] || pureFunctions[function] {
		return true
	}
	for _, prefix := range pureFamilies {
		if strings.HasPrefix(function, prefix) {
			return !destroyingWords.Any(strings.Split(function, "_"))
		}
	}
	return false
}

func upper(list string) words.Set { return words.NewSet(strings.ToUpper(list)) }

var (
	queries    = upper("select with values table show")
	explains   = upper("explain describe desc")
	statements = upper(`insert update delete merge replace upsert create alter drop truncate grant revoke rename comment
		explain describe desc pragma begin start commit rollback savepoint release end abort set reset use call do exec execute
		prepare deallocate declare fetch close copy load import lock unlock vacuum analyze analyse reindex cluster refresh
		checkpoint attach detach listen notify unlisten discard flush kill purge optimize repair install uninstall handler
		reassign security shutdown`)
	objects = upper(`table tables database schema index view materialized sequence function procedure trigger type role user
		extension policy domain owned tablespace event publication subscription server rule temporary unique`)
	fillers          = upper("from into table only if not exists or ignore replace low_priority quick concurrently outfile")
	notUpdates       = upper("for on do key then before after of , grant revoke")
	keepsData        = upper("default not identity expression")
	transactionWords = upper("transaction work read only write isolation level repeatable committed uncommitted serializable deferred ,")
	destroyingWords  = upper("drop delete truncate terminate unlink purge destroy")

	inspectingPragmas = upper(`table_info table_xinfo table_list index_list index_info index_xinfo foreign_key_list foreign_key_check
		integrity_check quick_check database_list collation_list function_list module_list pragma_list compile_options`)
	settingPragmas = upper(`journal_mode foreign_keys user_version schema_version page_size page_count freelist_count encoding
		cache_size synchronous auto_vacuum application_id busy_timeout data_version temp_store locking_mode max_page_count`)

	// Keywords and types that a bracket may follow.
	beforeBrackets = upper(`select from where and or not in exists any all some as on using join lateral over filter within group by
		having union intersect except values when then else case between like ilike is distinct limit offset row array table
		partition order sets cube rollup grouping materialized interval zone index key against match to escape xor div regexp
		top bernoulli system repeatable columns varchar char character varying numeric decimal timestamp timestamptz time
		float bit binary datetime qualify`)

	pureFamilies  = []string{"JSON_", "JSONB_", "PG_GET_", "PG_STAT_GET_", "REGEXP_", "ARRAY_", "ST_", "REGR_", "PRAGMA_TABLE_", "PRAGMA_INDEX_", "PRAGMA_FOREIGN_KEY_"}
	pureFunctions = upper(`count sum avg min max total every bool_and bool_or bit_and bit_or bit_xor string_agg group_concat listagg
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
		pg_last_wal_replay_lsn pg_last_xact_replay_timestamp pg_encoding_to_char num_nulls num_nonnulls`)
)
