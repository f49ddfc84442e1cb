package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/internal/lang/sql"
)

// This file is for a table that others may have written to between the two snapshots. Each version has the id
// of the transaction that made or ended it, so their work on other rows is no obstacle. But a version that
// lived only between the snapshots is in neither. Where the server may have ended one, the step says so.

func mayBeMissing(table string) string {
	return "rows that another session wrote to " + table + " at the same moment may NOT be among them"
}

func listOf(ids map[uint32]bool) string {
	return strings.Trim(strings.ReplaceAll(fmt.Sprint(slices.Sorted(maps.Keys(ids))), " ", ","), "[]")
}

// mayHaveUnseenIDs reports whether the server may have written to a table under an id that it was never seen to have.
func (w *watch) mayHaveUnseenIDs(g *gate) bool {
	return g.hasSubtransactions || len(w.server.transactions) > 1 || len(w.script.Statements) > 1 && w.hasGivenUp
}

// recentIDs is the SQL for the ids that have committed, from the oldest that was running at the snapshot in $1.
const recentIDs = `SELECT id % 4294967296 FROM generate_series(txid_snapshot_xmin($1::text::txid_snapshot), txid_snapshot_xmax(txid_current_snapshot()) - 1) id
	WHERE txid_status(id) = 'committed'`

// committedIDs are those that have committed since that snapshot. It lacks the subtransactions that had begun by then.
const committedIDs = recentIDs + ` AND NOT txid_visible_in_snapshot(id, $1::text::txid_snapshot) AND txid_visible_in_snapshot(id, txid_current_snapshot())`

// idsSince runs one of those queries for the snapshot "before".
func (w *watch) idsSince(ctx context.Context, query string) (map[uint32]bool, error) {
	return w.idsBetween(ctx, w.monitor, query)
}

// idsBetween runs it in a given session, whose snapshot is then the later end.
func (w *watch) idsBetween(ctx context.Context, later *session, query string) (map[uint32]bool, error) {
	first, err := value[string](ctx, w.before, `SELECT txid_current_snapshot()::text`)
	if err != nil {
		return nil, err
	}
	list, err := column[uint32](ctx, later, query, first)
	ids := map[uint32]bool{}
	for _, id := range list {
		ids[id] = true
	}
	return ids, err
}

// othersCommitted reports whether any transaction but the server's has committed since the snapshot "before". In doubt it says yes.
func (w *watch) othersCommitted(ctx context.Context) bool {
	ids, err := w.idsSince(ctx, committedIDs)
	maps.DeleteFunc(ids, func(id uint32, _ bool) bool { return w.server.ids[id] })
	return err != nil || len(ids) > 0
}

// sortOut takes the work of others out of the differences. It says what may be missing then, or returns "".
func (w *watch) sortOut(ctx context.Context, differences map[*gate][]difference, succeeded bool) (loss string, err error) {
	isShared := func(g *gate) bool { return g.isShared && differences[g] != nil }
	if !slices.ContainsFunc(w.gates, isShared) && w.isAllTheServers(differences) {
		return "", nil
	}
	if err := w.resolveGroups(ctx, differences); err != nil {
		return "", err
	}
	w.doubtGates(differences)
	committed, err := w.idsSince(ctx, committedIDs)
	if err != nil {
		return "", err
	}
	var shared []*gate
	for _, g := range w.gates {
		if isShared(g) {
			shared = append(shared, g)
		}
		for id := range idsIn(differences[g]) {
			w.server.ids[id] = w.server.ids[id] || !g.isShared
		}
	}
	maps.DeleteFunc(w.server.ids, func(_ uint32, isServers bool) bool { return !isServers })
	hasRolledBack := !succeeded && len(w.server.transactions) <= 1 && len(w.script.Statements) == 1
	if len(w.server.ids) == 0 && !hasRolledBack {
		if err := w.identify(ctx, differences[w.gates[0]]); err != nil {
			return "", err
		}
	}
	for _, g := range shared {
		if hasRolledBack {
			differences[g] = nil
			continue
		}
		missing, err := w.sortOutAt(ctx, g, differences[g], committed)
		if err != nil {
			return "", err
		}
		loss = cmp.Or(loss, missing)
	}
	if w.writesOnce() && len(idsIn(ofAllGates(differences))) > 1 {
		return "", errTwin
	}
	return loss, nil
}

var errTwin = errors.New("another session ran the same statement at the same moment, and cannot be told from the server")

func ofAllGates(differences map[*gate][]difference) []difference {
	return slices.Concat(slices.Collect(maps.Values(differences))...)
}

// idsIn returns the ids of the transactions that have made or ended some versions.
func idsIn(all []difference) map[uint32]bool {
	ids := map[uint32]bool{}
	for _, d := range all {
		for _, v := range d.ended {
			ids[v.transaction] = true
		}
		for _, v := range d.made {
			ids[v.transaction] = true
		}
	}
	return ids
}

// isAllTheServers reports whether the ids of some versions fit with nobody but the server having written them.
func (w *watch) isAllTheServers(differences map[*gate][]difference) bool {
	ids := idsIn(ofAllGates(differences))
	for id := range ids {
		if w.othersIDs[id] || w.writesOnce() && len(w.server.ids) > 0 && !w.server.ids[id] {
			return false
		}
	}
	return len(ids) <= 1 || !w.writesOnce()
}

// doubtGates marks the gates as shared at which nobody was seen to come in, if their rows say otherwise.
func (w *watch) doubtGates(differences map[*gate][]difference) {
	unshared := maps.Clone(differences)
	maps.DeleteFunc(unshared, func(g *gate, _ []difference) bool { return g.isShared })
	if w.isAllTheServers(unshared) {
		return
	}
	for g := range unshared {
		g.isShared = true
		g.missesNone = false
	}
}

// resolveGroups gives a row that others had locked as it was changed the id of the one that changed it. It has the number of their group.
func (w *watch) resolveGroups(ctx context.Context, differences map[*gate][]difference) error {
	const query = `SELECT xid::text::bigint FROM pg_get_multixact_members($1::bigint::text::xid) WHERE mode IN ('upd', 'nokeyupd')`
	isTransaction, err := w.idsSince(ctx, recentIDs)
	if err != nil {
		return err
	}
	resolved := map[uint32]uint32{}
	for _, d := range ofAllGates(differences) {
		for i, v := range d.ended {
			if isTransaction[v.transaction] {
				continue
			}
			if _, isKnown := resolved[v.transaction]; !isKnown {
				if resolved[v.transaction], err = value[uint32](ctx, w.monitor, query, v.transaction); err != nil {
					return err
				}
			}
			d.ended[i].transaction = resolved[v.transaction]
		}
	}
	return nil
}

// A share is what one side wrote to a table. Each map gives the transaction of a version by the row's key.
type share struct {
	ended, made           map[string]uint32
	endedCount, madeCount int
}

func (w *watch) sortOutAt(ctx context.Context, g *gate, all []difference, committed map[uint32]bool) (loss string, err error) {
	isOthers := func(v version) bool { return !w.server.ids[v.transaction] }
	isServers := func(v version) bool { return w.server.ids[v.transaction] }
	isUnknown := func(v version) bool { return isOthers(v) && !w.othersIDs[v.transaction] }
	hasCompany := slices.ContainsFunc(slices.Collect(maps.Keys(committed)), func(id uint32) bool { return !w.server.ids[id] })
	if !hasCompany {
		return "", nil
	}
	var own, others []difference
	hasUnknown := false
	for i, d := range all {
		hasUnknown = hasUnknown || slices.ContainsFunc(d.ended, isUnknown) || slices.ContainsFunc(d.made, isUnknown)
		others = append(others, difference{d.table, slices.DeleteFunc(slices.Clone(d.ended), isServers), slices.DeleteFunc(slices.Clone(d.made), isServers)})
		all[i].ended, all[i].made = slices.DeleteFunc(d.ended, isOthers), slices.DeleteFunc(d.made, isOthers)
		own = append(own, all[i])
	}
	if hasUnknown && (len(w.server.ids) == 0 || w.mayHaveUnseenIDs(g)) {
		return "", errors.New("another session wrote to " + g.Name + " at the same moment, and its rows cannot be told from the call's")
	}
	if !g.ends() && !w.runsCode {
		return "", nil
	}
	theirs, err := w.shareOf(ctx, others, true)
	if err != nil {
		return "", err
	}
	ours, err := w.shareOf(ctx, own, theirs.endedCount+theirs.madeCount > 0)
	switch {
	case err != nil:
		return "", err
	case g.hasSharedRows(ours, theirs):
		return "", errors.New("another session changed the same rows of " + g.Name + " at the same moment")
	case g.mayMissRows(theirs):
		return mayBeMissing(g.Name), nil
	}
	return "", nil
}

// hasSharedRows reports whether the server has only one half of some change. To take that back would remove or double a row.
func (g *gate) hasSharedRows(ours, theirs share) bool {
	sharesKey := func(a, b map[string]uint32) bool {
		return slices.ContainsFunc(slices.Collect(maps.Keys(a)), func(key string) bool { return b[key] != 0 })
	}
	isUneven := g.action == sql.Updates && ours.endedCount != ours.madeCount
	return isUneven || g.action&sql.Updates != 0 && (sharesKey(ours.ended, theirs.made) || sharesKey(ours.made, theirs.ended))
}

// mayMissRows reports whether the server may have changed a version that neither snapshot sees.
func (g *gate) mayMissRows(theirs share) bool {
	deletes, updates := g.action&sql.Deletes != 0, g.action&sql.Updates != 0
	for key, endedBy := range theirs.ended {
		madeBy := theirs.made[key]
		// The server may have deleted what they made of the row, or have changed it between two changes of theirs.
		if deletes && madeBy == 0 || updates && madeBy != 0 && madeBy != endedBy {
			return true
		}
	}
	addsToo := g.action&sql.Inserts != 0
	return !g.missesNone && (deletes || updates && addsToo && theirs.madeCount > theirs.endedCount)
}

func (w *watch) shareOf(ctx context.Context, all []difference, withKeys bool) (s share, err error) {
	s = share{ended: map[string]uint32{}, made: map[string]uint32{}}
	for _, d := range all {
		s.endedCount, s.madeCount = s.endedCount+len(d.ended), s.madeCount+len(d.made)
		if withKeys {
			if err := cmp.Or(addKeys(ctx, w.before, d.table, d.ended, s.ended), addKeys(ctx, w.monitor, d.table, d.made, s.made)); err != nil {
				return s, err
			}
		}
	}
	return s, nil
}

// addKeys enters some versions by their rows' keys. Without a key, a transaction's first row stands for its first, and so on.
func addKeys(ctx context.Context, from *session, table string, versions []version, keys map[string]uint32) error {
	if len(versions) == 0 {
		return nil
	}
	found, err := shapeOf(ctx, from, table)
	if err != nil || !found.EveryRowHasKey {
		counts := map[uint32]int{}
		for _, v := range versions {
			counts[v.transaction]++
			keys[fmt.Sprint(v.transaction, " ", counts[v.transaction])] = v.transaction
		}
		return err
	}
	for batch := range slices.Chunk(versions, batchSize) {
		texts, err := column[string](ctx, from, fmt.Sprintf("SELECT row(%s)::text FROM ONLY %s t WHERE %s ORDER BY t.ctid", strings.Join(found.Key, ", "), table, atPlaces(batch)))
		if err != nil {
			return err
		}
		for i, text := range texts {
			keys[text] = batch[i].transaction
		}
	}
	return nil
}
