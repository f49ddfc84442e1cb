//go:build unix

package e2e

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// copySteps makes the journal as long as asked, from copies of its first step.
func (w *world) copySteps(all int) {
	db := must(sql.Open("sqlite", filepath.Join(w.home, "chronoguard.db")))
	defer func() { check(db.Close()) }()
	var columns string
	check(db.QueryRow(`SELECT group_concat(name) FROM pragma_table_info('steps') WHERE name <> 'seq'`).Scan(&columns))
	must(db.Exec(fmt.Sprintf(`WITH RECURSIVE n(i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n WHERE i < %d)
		INSERT INTO steps (%s) SELECT %[2]s FROM n, steps WHERE seq = 1`, all, columns)))
	must(db.Exec(`UPDATE steps SET call_id = 'copy-' || seq WHERE seq > 1`))
}

// BenchmarkPageFirstScreen times a browser from a click on the timeline to its rows.
func BenchmarkPageFirstScreen(b *testing.B) {
	for _, steps := range []int{100, 100_000} {
		b.Run(fmt.Sprint(steps, " steps"), func(b *testing.B) {
			w := newWorld(b)
			c := w.guard("--mode", "log", "--", demoServer)
			c.succeeds("create_record", `{"name":"first"}`)
			c.close()
			w.copySteps(steps)
			page := w.browse(w.page().String())
			var times []float64
			for b.Loop() {
				page.click(`nav [href="/agents"]`)
				page.shows("There are no messages")
				times = append(times, page.timeUntil(`nav [href="/timeline"]`, ".step"))
				page.shows("red is destructive")
			}
			slices.Sort(times)
			b.ReportMetric(times[len(times)/2], "ms/screen")
		})
	}
}

// BenchmarkPageLargeDiff times the opening of a step that has replaced every line of half a megabyte.
func BenchmarkPageLargeDiff(b *testing.B) {
	w := newWorld(b)
	lines := func(word string) string {
		var text strings.Builder
		for i := range 10_000 {
			fmt.Fprintf(&text, "%s line %05d of a file that is rather too long\n", word, i)
		}
		return text.String()
	}
	w.guard(w.filesystem("--mode log")...).succeeds("write_file", writeCall(w.write("long.txt", lines("old")), lines("new")))
	page := w.browse(w.page().String())
	page.eval(`window.longest = 0, new PerformanceObserver((tasks) => tasks.getEntries().forEach((task) => longest = Math.max(longest, task.duration))).observe({type: "longtask"})`)
	for b.Loop() {
		page.click(`nav [href="/timeline"]`)
		page.waitFor(`document.querySelector(".step details:not([open])")`)
		b.ReportMetric(page.timeUntil(".step summary", ".change"), "ms/open")
		b.ReportMetric(must(strconv.ParseFloat(page.eval(`document.querySelector(".change").textContent.length`), 64)), "characters")
	}
	b.ReportMetric(must(strconv.ParseFloat(page.eval("longest"), 64)), "ms/longest-task")
}

// timeUntil clicks one element, and returns the milliseconds until another has been drawn.
func (t *tab) timeUntil(clicked, drawn string) float64 {
	t.eval(fmt.Sprintf(`(window.took = 0, window.began = performance.now(), document.querySelector(%q).click(), (function look() {
		requestAnimationFrame(document.querySelector(%q) ? () => setTimeout(() => took = performance.now() - began) : look);
	})())`, clicked, drawn))
	t.waitFor("took")
	return must(strconv.ParseFloat(t.eval("took"), 64))
}
