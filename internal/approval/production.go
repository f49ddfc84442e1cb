package approval

import (
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/internal/lang/words"
)

var (
	production = words.NewSet("prod production prd")
	notIt      = words.NewSet("non pre not")
)

// MeansProduction reports whether a name that a person typed is a word for production, and nothing more.
func MeansProduction(name string) bool {
	return production.Any([]string{strings.ToLower(strings.TrimSpace(name))})
}

// Production says what shows that a call is aimed at production, or "" if nothing does.
func Production(env, server, arguments string) string {
	if says(env) {
		return "the guard runs with --env " + env
	}
	if says(server) {
		return "the server is named " + server
	}
	return productionIn(gjson.Parse(arguments), 0)
}

func productionIn(value gjson.Result, depth int) (found string) {
	value.ForEach(func(key, member gjson.Result) bool {
		switch {
		// A name or an address counts; a sentence that has the word in it does not.
		case member.Type == gjson.String && len(member.Str) < 200 && !strings.ContainsAny(member.Str, " \n") && says(member.Str),
			member.Type == gjson.True && says(key.Str):
			found = fmt.Sprintf("the argument %q says so", key.String())
		case member.Type == gjson.JSON && depth < 4:
			found = productionIn(member, depth+1)
		}
		return found == ""
	})
	return found
}

func says(text string) bool {
	parts := words.Split(strings.Map(func(r rune) rune {
		if r >= '0' && r <= '9' {
			return ' '
		}
		return r
	}, text))
	return production.Any(parts) && !notIt.Any(parts)
}
