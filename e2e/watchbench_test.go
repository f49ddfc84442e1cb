//go:build unix

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

// BenchmarkWatcher runs each command directly and watched in turn, and gives medians.
// "shell" is the command's own time under the watcher, to direct. "hooks" is what both hooks take besides.
func BenchmarkWatcher(b *testing.B) {
	// npm cuts the lock file of testdata/npm down to these, and finds them in its cache.
	const packages = `{"dependencies": {"knex": "3.3.0", "pg": "8.23.1", "mysql2": "3.27.0", "@modelcontextprotocol/server-filesystem": "2026.8.31"}}`
	lockFile := must(filepath.Abs("testdata/npm/package-lock.json"))
	manyFiles := func(folder string, n int) string {
		return fmt.Sprintf(`perl -e 'for (1..%d) { $d = "%s/" . int($_ / 100); mkdir "%[2]s"; mkdir $d; open F, ">$d/$_"; print F "$_\n" x 50 }'`, n, folder)
	}
	committed := func(n int) string {
		return manyFiles("src", n) + "; git init -q .; git add .; git -c gc.auto=0 commit -qm one"
	}
	for _, c := range []struct{ name, setUp, beforeEach, command string }{
		{"npm ci", "cp " + lockFile + " .; echo '" + packages + "' > package.json; npm install --offline --ignore-scripts --no-audit", "", "npm ci --offline --ignore-scripts --no-audit --no-fund"},
		{
			"go build", `printf 'module m\ngo 1.22\n' > go.mod; printf 'package main\nimport "net/http"\nfunc main() { http.Get(v) }\n' > main.go; echo /m > .gitignore`,
			`printf 'package main\nvar v = "%s"\n' $(date +%N) > v.go`, "go build",
		},
		{"git status", committed(20_000), "", "git status --short"},
		{"git status in a script", committed(20_000) + "; echo git status --short > status.sh", "", "sh status.sh"},
		{"removing 20,000 files", "", manyFiles("tree", 20_000), "rm -rf tree"},
		{"unpacking 20,000 files", manyFiles("tree", 20_000) + "; tar cf ../tree.tar tree", "rm -rf tree", "tar xf ../tree.tar"},
		{"a small command at 1,500 files", manyFiles("src", 1500) + "; git init -q .", "", "date +%N > stamp"},
		{"a small command at 150,000 files", manyFiles("src", 150_000) + "; git init -q .", "", "date +%N > stamp"},
	} {
		b.Run(c.name, func(b *testing.B) {
			a := newWorld(b).quick().agent(unasked).watched()
			home := must(os.UserHomeDir())
			a.env = append(a.env, "npm_config_cache="+home+"/.npm", "GOCACHE="+home+"/.cache/go-build", "npm_config_userconfig="+home+"/.npmrc")
			a.sh(c.setUp)
			a.proven()
			timed := func(work func()) time.Duration {
				began := time.Now()
				work()
				return time.Since(began)
			}
			var direct, watched, hooks []time.Duration
			for b.Loop() {
				a.sh(c.beforeEach + "\nsync")
				direct = append(direct, timed(func() { check(a.commandIn("bash", c.command).Run()) }))
				a.sh(c.beforeEach + "\nsync")
				call := a.shellCall(c.command)
				before := timed(func() { a.begin(call) })
				watched = append(watched, timed(func() { check(a.shellFor(c.command).Run()) }))
				hooks = append(hooks, before+timed(func() { a.end(call) }))
			}
			median := func(all []time.Duration) float64 {
				slices.Sort(all)
				return all[len(all)/2].Seconds() * 1000
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(direct), "direct-ms")
			b.ReportMetric(median(watched)/median(direct), "shell-ratio")
			b.ReportMetric(median(watched)-median(direct), "shell-added-ms")
			b.ReportMetric(median(hooks), "hooks-ms")
		})
	}
}
