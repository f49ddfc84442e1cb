//go:build unix

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// BenchmarkImages gives the table of images in docs/performance.md. Run it with -benchtime 1x.
func BenchmarkImages(b *testing.B) {
	for _, engine := range []string{"PostgreSQL", "MariaDB"} {
		for _, megabytes := range []int{10, 1000} {
			b.Run(fmt.Sprint(engine, "/", megabytes, "MB"), func(b *testing.B) {
				measureImages(b, newWorld(b).backendOn(databaseServers[engine](b)), megabytes)
			})
		}
	}
}

// fill makes 40 small tables, and one that has the rest of the size.
func (b *backend) fill(megabytes int) {
	const bytesInRow, smallRows = 250, 500
	for i := range 41 {
		rows := smallRows
		if i == 0 {
			rows = megabytes*1_000_000/bytesInRow - 40*smallRows
		}
		b.do(fmt.Sprintf("CREATE TABLE t%d (id %s PRIMARY KEY, amount int, name text, note text)", i, b.pick("serial", "int AUTO_INCREMENT")),
			fmt.Sprintf("INSERT INTO t%d SELECT seq, seq %% 97, md5(concat(seq)), concat(md5(concat(-seq)), repeat(' some plain words', 8)) FROM %s",
				i, b.pick(fmt.Sprintf("generate_series(1, %d) seq", rows), fmt.Sprint("seq_1_to_", rows))))
	}
	b.do(b.pick("VACUUM ANALYZE", "ANALYZE TABLE t0"))
	syscall.Sync()
}

// A meter runs commands, and keeps the most memory that one has taken.
type meter struct{ peakKiB int64 }

func (m *meter) time(commands ...*exec.Cmd) (took time.Duration) {
	for _, cmd := range commands {
		began := time.Now()
		if out, err := cmd.CombinedOutput(); err != nil {
			panic(fmt.Sprint(err, string(out)))
		}
		took += time.Since(began)
		m.peakKiB = max(m.peakKiB, int64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)) //nolint:unconvert // it is narrower on some systems
	}
	return took
}

// around times both hooks of a command that runs some statements.
func (m *meter) around(b *backend, a *agent, statements ...string) time.Duration {
	a.prompt("go on")
	call := a.shellCall("./tidy")
	took := m.time(a.hookCommand("PreToolUse", call))
	b.do(statements...)
	return took + m.time(a.hookCommand("PostToolUse", briefly(call)))
}

func median(count int, measure func() time.Duration) time.Duration {
	var all []time.Duration
	for range count {
		all = append(all, measure())
	}
	slices.Sort(all)
	return all[count/2]
}

func measureImages(bench *testing.B, b *backend, megabytes int) {
	b.fill(megabytes)
	dumper := func() *exec.Cmd {
		return exec.Command(filepath.Join(b.postgres.Bin, "pg_dump"), "-Fc", "-Z1", "--no-sync", "-f", os.DevNull, b.address)
	}
	if b.isPostgres() {
		b.requirePasswords()
	} else {
		dumper = func() *exec.Cmd {
			return exec.Command(b.mysql.Dumper, "--no-defaults", "-h127.0.0.1", fmt.Sprint("-P", b.mysql.Port), "-uroot", "--single-transaction", "-r", os.DevNull, b.name)
		}
	}
	stored := func() int {
		return must(strconv.Atoi(strings.Fields(b.sh(`du -sb "$CHRONOGUARD_HOME/images"`))[0]))
	}
	report := func(unit string, took time.Duration) { bench.ReportMetric(took.Seconds()*1000, unit+"-ms") }
	var m meter
	report("dump", median(3, func() time.Duration { return new(meter).time(dumper()) }))
	report("first", m.around(b, b.agent))
	bench.ReportMetric(float64(stored())/1e6, "image-MB")

	without := *b.agent
	without.session, without.flags = "other", strings.Fields(unasked)
	report("idle-added", median(41, func() time.Duration { return m.around(b, b.agent) - m.around(b, &without) }))

	const changes = 5
	before, row := stored(), 0
	report("one-row", median(changes, func() time.Duration {
		row += megabytes * 300
		return m.around(b, b.agent, fmt.Sprint("UPDATE t0 SET amount = -1 WHERE id = ", row))
	}))
	bench.ReportMetric(float64(stored()-before)/changes/1e6, "one-row-MB")
	report("undo-row", m.time(b.command("undo", "--yes")))
	report("migration", m.around(b, b.agent, "ALTER TABLE t1 DROP COLUMN note"))
	report("rebuild", m.time(b.command("undo", "--yes")))
	report("all-rows", m.around(b, b.agent, "UPDATE t0 SET amount = amount + 1"))
	report("undo-all-rows", m.time(b.command("undo", "--yes")))
	bench.ReportMetric(float64(m.peakKiB)/1024, "peak-MiB")
	bench.ReportMetric(0, "ns/op")
}
