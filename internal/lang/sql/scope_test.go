package sql

import (
	"strings"
	"testing"
)

func TestAScopeNamesWhatATextCanReach(t *testing.T) {
	for _, c := range []struct {
		text    string
		isMySQL bool
		want    string
	}{
		{"BEGIN; UPDATE other.t SET password = 'DROP ROLE x'; COMMIT", false, "own"},
		{"GRANT SELECT ON t TO a; DROP SCHEMA s CASCADE", false, "own drops"},
		{`DROP DATABASE IF EXISTS Shop; CREATE DATABASE "Shop"`, false, "shop Shop drops"},
		{"BEGIN; DELETE FROM t", false, "own session"},
		{"DROP/**/ROLE x", false, "unknown"},
		{"GRANT admin TO a", false, "unknown"},
		{"COPY t TO '/tmp/x'", false, "unknown"},
		{"ALTER SYSTEM SET fsync = off", false, "unknown"},
		{"UPDATE t JOIN u ON t.id = u.id SET t.a = 1, t.b = 2", true, "own"},
		{"DELETE FROM `other`.t", true, "own other"},
		{"USE other; DROP SCHEMA third", true, "other third session drops"},
		{"SET GLOBAL read_only = 1", true, "unknown"},
		{"/*!50000 DROP USER x */", true, "unknown"},
	} {
		scope := ScopeOf(c.text, c.isMySQL)
		var got []string
		note := func(holds bool, words ...string) {
			if holds {
				got = append(got, words...)
			}
		}
		note(!scope.IsKnown, "unknown")
		note(scope.IsKnown && scope.UsesOwn, "own")
		note(scope.IsKnown, scope.Databases...)
		note(scope.IsKnown && scope.ChangesSession, "session")
		note(scope.IsKnown && scope.Drops, "drops")
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %q, want %q", c.text, got, c.want)
		}
	}
}
