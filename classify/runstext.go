package classify

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/internal/lang/sql"
	"github.com/chronoguard/chronoguard/internal/lang/words"
)

var (
	codeArguments = words.NewSet("code script javascript js python source sourcecode program expression function snippet input")
	runsCode      = words.NewSet("run exec execute eval evaluate repl interpreter sandbox interact")
)

// RunsText reports whether the tool runs whatever SQL, command, code or request
// it is given, as its name, its schema or the arguments of a call show. One call
// of such a tool says nothing about what the next will do.
func (t *Tool) RunsText(arguments []byte) bool {
	if t.job.runsSQL || t.job.runsShell || t.job.sendsHTTP || t.job.aggregates {
		return true
	}
	found := false
	for _, members := range []gjson.Result{t.schema, gjson.ParseBytes(arguments)} {
		members.ForEach(func(key, value gjson.Result) bool {
			found = found || t.takesText(squash(key.Str), value)
			return !found
		})
	}
	return found
}

// takesText is given an argument's value, or else its schema.
func (t *Tool) takesText(name string, value gjson.Result) bool {
	switch {
	case sqlArguments[name] || shellArguments[name]:
		return true
	case queryArguments[name]:
		isStatement := sql.PlainlyWrites(value.Str) || byOtherQuery(value.Str).Class != ""
		return t.job.database || isStatement || strings.Contains(value.Get("description").Str, "SQL")
	}
	return codeArguments[name] && runsCode.Any(t.words)
}
