package sql

import (
	"strings"

	"github.com/chronoguard/chronoguard/internal/lang/words"
)

func upper(list string) words.Set { return words.NewSet(strings.ToUpper(list)) }

var (
	queries = upper("select with values table show")
	// These begin a query in DuckDB or ClickHouse, but also a phrase in plain English.
	otherQueries = upper("from summarize pivot unpivot exists")
	explains     = upper("explain describe desc")
	statements   = upper(`insert update delete merge replace upsert create alter drop truncate grant revoke rename comment
		explain describe desc pragma begin start commit rollback savepoint release end abort set reset use call do exec execute
		prepare deallocate declare fetch close copy load import lock unlock vacuum analyze analyse reindex cluster refresh
		checkpoint attach detach listen notify unlisten discard flush kill purge optimize repair install uninstall handler
		reassign security shutdown`)
	objects = upper(`table tables database schema index view materialized sequence function procedure trigger type role user
		extension policy domain owned tablespace event publication subscription server rule temporary unique`)
	fillers          = upper("from into table only if not exists or ignore replace low_priority quick concurrently outfile")
	notUpdates       = upper("for on do key then before after of , grant revoke")
	beginsStatement  = upper("begin then else loop")
	keepsData        = upper("default not identity expression")
	transactionWords = upper("transaction work read only write isolation level repeatable committed uncommitted serializable deferred ,")
	destroyingWords  = upper("drop delete truncate terminate unlink purge destroy")

	inspectingPragmas = upper(`table_info table_xinfo table_list index_list index_info index_xinfo foreign_key_list foreign_key_check
		integrity_check quick_check database_list collation_list function_list module_list pragma_list compile_options
		show_tables show_tables_expanded show_databases show database_size storage_info version platform functions collations`)
	settingPragmas = upper(`journal_mode foreign_keys user_version schema_version page_size page_count freelist_count encoding
		cache_size synchronous auto_vacuum application_id busy_timeout data_version temp_store locking_mode max_page_count`)
)
