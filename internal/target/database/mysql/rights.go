package mysql

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// rights are what an account may do in one database.
type rights struct {
	account string
	// has is by the names of privileges. Those for the whole server are also there with a star.
	has map[string]bool
	// logsStatements is set if only a superuser may make triggers and functions, for the sake of the binary log.
	logsStatements bool
}

var toRebuild = []string{"CREATE", "DROP", "ALTER", "INDEX", "REFERENCES", "LOCK TABLES", "SHOW VIEW", "CREATE VIEW", "CREATE ROUTINE", "EVENT"}

var grantLine = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("^GRANT (.*) ON (\\*|`.*`)\\.\\* TO ") })

// readRights goes by SHOW GRANTS, since nothing else includes those of roles.
func readRights(s session) (r rights, err error) {
	who, err := s.row(`SELECT CURRENT_USER(), DATABASE(), @@log_bin AND NOT @@log_bin_trust_function_creators`)
	if err != nil {
		return r, err
	}
	r = rights{account: who[0], has: map[string]bool{}, logsStatements: who[2] == "1"}
	grants, err := s.texts("SHOW GRANTS")
	for _, row := range grants {
		found := grantLine().FindStringSubmatch(row[0])
		if found == nil || found[2] != "*" && !matchesPattern(found[2], who[1]) {
			continue
		}
		for name := range strings.SplitSeq(found[1], ",") {
			r.has[strings.TrimSpace(name)] = true
			if found[2] == "*" {
				r.has["*"+strings.TrimSpace(name)] = true
			}
		}
	}
	return r, err
}

// matchesPattern takes the quoted name in a grant, which may have the wildcards of LIKE.
func matchesPattern(pattern, name string) bool {
	pattern = regexp.QuoteMeta(strings.ReplaceAll(pattern[1:len(pattern)-1], "``", "`"))
	pattern = strings.NewReplacer(`\\_`, "_", `\\%`, "%", "_", ".", "%", ".*").Replace(pattern)
	isMatch, _ := regexp.MatchString("^"+pattern+"$", name) // it has been quoted
	return isMatch
}

// lacking returns the first of some privileges that the account does not have, or "".
func (r rights) lacking(privileges ...string) string {
	at := slices.IndexFunc(privileges, func(name string) bool { return !r.has[name] && !r.has["ALL PRIVILEGES"] })
	if at < 0 {
		return ""
	}
	return privileges[at]
}

// mayDefine reports whether the account can make a program that runs as definer.
func (r rights) mayDefine(kind, definer string) bool {
	isSuperuser := r.has["*ALL PRIVILEGES"] || r.has["*SUPER"]
	if r.logsStatements && !isSuperuser && (kind == triggerKind || kind == functionKind) {
		return false
	}
	return definer == r.account || isSuperuser || r.has["*SET USER"] || r.has["*SET_USER_ID"] || r.has["*SET_ANY_DEFINER"]
}
