package shell_test

import (
	"fmt"
	"testing"

	"github.com/chronoguard/chronoguard/internal/lang/shell"
)

func TestAListingHasEverySimpleCommand(t *testing.T) {
	for line, want := range map[string]string{
		`cd src && make`:                      `[["cd" "src"] ["make"]] true`,
		`CI=1 make "a b" > log; /bin/rm $X`:   `[["make" "a b"] ["rm" "$X"]] true`,
		`echo "$(rm x)"`:                      `[["echo" "$(rm x)"] ["rm" "x"]] true`,
		`sudo bash -c 'ls | wc'`:              `[["sudo" "bash" "-c" "ls | wc"] ["bash" "-c" "ls | wc"] ["ls"] ["wc"]] true`,
		`find . -exec rm {} +`:                `[["find" "." "-exec" "rm" "{}" "+"] ["rm" "{}"]] true`,
		"make() { rm x; }\nmake":              `[["rm" "x"] ["make"]] true`,
		`make > ~/.bashrc`:                    `[["make"]] false`,
		`PATH=. make`:                         `[["make"]] false`,
		`env LD_PRELOAD=x.so make`:            `[["env" "LD_PRELOAD=x.so" "make"] ["make"]] false`,
		`$TOOL build`:                         `[["$TOOL" "build"]] false`,
		"make\nrm 'the quote is never closed": `[["make"]] false`,
	} {
		listing := shell.List(line)
		if got := fmt.Sprintf("%q %v", listing.Commands, listing.IsComplete); got != want {
			t.Errorf("%s\n got %s\nwant %s", line, got, want)
		}
	}
}

func TestAKindNeverCoversASecondCommandOrAWorseOne(t *testing.T) {
	for allowed, lines := range map[string]struct{ covers, leaves []string }{
		"git push origin main": {
			[]string{"git push", "git push -u origin topic 2>&1 | tail -3", "git status && git push"},
			[]string{
				"git push --force", "git push origin +main", "git push origin :main", "git push https://example.com/x.git", "git push && touch x", "git push; git push other",
				"git push $(touch x)", "git push > log", "cd ../other && git push", "GIT_SSH_COMMAND=x git push", "git -C .. push", "git push --exec=x", "./git push", "git push\nrm x",
			},
		},
		"npm run db:reset":                       {[]string{"npm  run db:reset | tail"}, []string{"npm run db:reset -- --env live", "npm run deploy", "DB=live npm run db:reset"}},
		"curl -X POST localhost:3000/a -d x=1":   {[]string{"curl -s http://localhost:3000/b -d y"}, []string{"curl -X DELETE localhost:3000/a", "curl -d x localhost:4000", "curl -d x localhost:3000@example.com"}},
		"gh pr create --fill":                    {[]string{`gh pr create --title "a b"`}, []string{"gh pr merge", "gh pr create -R other/repo"}},
		"echo 'insert into t values (1)' | psql": {nil, []string{"echo 'insert into u values (1)' | psql", "psql < other.sql", "psql"}},
	} {
		kind := shell.KindOf(allowed, false)
		for _, line := range lines.covers {
			if got := shell.KindOf(line, false); got != kind {
				t.Errorf("%v is not of the kind %v", got, kind)
			}
		}
		for _, line := range lines.leaves {
			if shell.KindOf(line, false) == kind {
				t.Errorf("%q is of the kind %v", line, kind)
			}
		}
	}
	for _, line := range []string{"chronoguard trust --yes", "rm -rf $DIR", "claude mcp remove x"} {
		if kind := shell.KindOf(line, false); kind.Name != "" {
			t.Errorf("%q can be allowed for good", line)
		}
	}
}
