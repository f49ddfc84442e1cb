package postgres

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/chronoguard/chronoguard/internal/lang/sql"
)

// A transaction has an id only from its first write to its commit, which may be too short to be seen.
// This file then looks for the one transaction whose work is what a single statement asks for.

// work is what one transaction did to a gate's tables.
type work []difference

func (all work) count() (ended, made int) {
	for _, d := range all {
		ended, made = ended+len(d.ended), made+len(d.made)
	}
	return ended, made
}

// byTransaction returns the work of each transaction that has not been seen to be another's.
func (w *watch) byTransaction(all []difference) map[uint32]work {
	works := map[uint32]work{}
	for at, d := range all {
		workOf := func(v version) *difference {
			if works[v.transaction] == nil {
				works[v.transaction] = make(work, len(all))
			}
			works[v.transaction][at].table = d.table
			return &works[v.transaction][at]
		}
		for _, v := range d.ended {
			workOf(v).ended = append(workOf(v).ended, v)
		}
		for _, v := range d.made {
			workOf(v).made = append(workOf(v).made, v)
		}
	}
	maps.DeleteFunc(works, func(id uint32, _ work) bool { return w.othersIDs[id] })
	return works
}

// identify gives the server the id that fits, if there is just one.
func (w *watch) identify(ctx context.Context, all []difference) error {
	g := w.gates[0]
	if len(w.script.Statements) != 1 || w.server.pid == 0 || g.statement.Verb == "" {
		return nil
	}
	candidates := w.byTransaction(all)
	maps.DeleteFunc(candidates, func(_ uint32, one work) bool {
		ended, made := one.count()
		return !g.ends() && ended > 0 || !g.makes() && made > 0 || g.action == sql.Updates && ended != made
	})
	keep := w.keepThoseWithLiterals
	if g.statement.Selection != "" {
		keep = w.keepThoseSelected
	}
	if err := keep(ctx, candidates); err != nil || len(candidates) != 1 {
		return err
	}
	for id := range candidates {
		w.server.ids[id] = true
	}
	return nil
}

// keepThoseSelected leaves the transactions that have ended only rows which meet the statement's condition.
func (w *watch) keepThoseSelected(ctx context.Context, candidates map[uint32]work) error {
	s := w.gates[0].statement
	var all []version
	for _, one := range candidates {
		for _, d := range one {
			all = append(all, d.ended...)
		}
	}
	if w.callsCode || len(all) == 0 || len(all) > 10*batchSize {
		clear(candidates)
		return nil
	}
	var selected []string
	err := w.before.attempt(ctx, func() (err error) {
		if err := w.before.run(ctx, fmt.Sprint("SET LOCAL statement_timeout = ", maxArrival.Milliseconds())); err != nil {
			return err
		}
		selected, err = w.query(ctx, w.before, fmt.Sprintf("SELECT t.ender || ' ' || count(DISTINCT (t.leaf, t.ctid)) FROM (SELECT %[1]s.tableoid AS leaf, %[1]s.ctid, %[1]s.xmax::text AS ender %s) t WHERE %s GROUP BY t.ender",
			s.Alias, s.Selection, atPlaces(all)))
		return err
	})
	maps.DeleteFunc(candidates, func(id uint32, one work) bool {
		ended, _ := one.count()
		return err != nil || !slices.Contains(selected, fmt.Sprint(id, " ", ended)) // a condition that cannot be checked identifies nobody
	})
	return nil
}

// keepThoseWithLiterals leaves the transactions whose new rows have the values that an INSERT spells out.
func (w *watch) keepThoseWithLiterals(ctx context.Context, candidates map[uint32]work) error {
	texts, numbers := slices.Clone(w.script.Strings), w.script.Numbers
	for _, parameter := range w.call.Parameters {
		if parameter != nil {
			texts, numbers = append(texts, *parameter), nil // $1 reads as a number
		}
	}
	upper := strings.ToUpper(w.call.Text)
	mayWriteNothing := strings.Contains(upper, "SELECT") || strings.Contains(upper, "NOTHING") || strings.Contains(upper, "WHERE") || w.runsCode
	if w.gates[0].statement.Verb != "INSERT" || len(candidates) > 100 || len(texts) == 0 && (mayWriteNothing || len(numbers) == 0) {
		clear(candidates)
		return nil
	}
	for id, one := range candidates {
		rows := ""
		for _, d := range one {
			lines, err := linesOf(ctx, w.monitor, d.table, d.made)
			if err != nil {
				return err
			}
			rows += lines
		}
		if !hasAll(rows, texts) || len(texts) == 0 && !hasAll(rows, numbers) {
			delete(candidates, id)
		}
	}
	return nil
}

var plainWord = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[\pL\pN]+`) })

// hasAll reports whether some rows have each word of some literals. A record escapes much of what lies between words.
func hasAll(rows string, literals []string) bool {
	present := map[string]bool{}
	for _, word := range plainWord().FindAllString(rows, -1) {
		present[word] = true
	}
	return !slices.ContainsFunc(plainWord().FindAllString(strings.Join(literals, " "), -1), func(word string) bool { return !present[word] })
}
