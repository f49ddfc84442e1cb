package postgres

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/chronoguard/chronoguard/internal/lang/sql"
	"github.com/chronoguard/chronoguard/internal/target/database"
)

// TRUNCATE and DDL take a table's rows out of every snapshot, so those have to be copied first. That is done before
// any lock is asked for. What others change meanwhile is caught up on once the server waits at the gate.

// A wholeCopy is the rows of a table and its partitions, with what has to be amended in them.
type wholeCopy struct {
	tables []database.Table
	// gone and come have lines of COPY, by the name of a table.
	gone, come map[string]string
}

func (w *watch) wholeGates() []*gate {
	return slices.DeleteFunc(slices.Clone(w.gates), func(g *gate) bool { return !g.isWhole() })
}

func (w *watch) copyWholeTables(ctx context.Context) error {
	gates := w.wholeGates()
	if len(gates) == 0 {
		return nil
	}
	w.isCopying = true
	ctx, cancel := context.WithTimeoutCause(ctx, time.Minute, errors.New("copying it took too long"))
	defer cancel()
	if err := w.before.restart(ctx, frozen); err != nil {
		return err
	}
	for _, g := range gates {
		for _, leaf := range g.Leaves {
			old, err := w.copyRows(ctx, w.before, leaf, "old", "true")
			if err != nil {
				return err
			}
			g.copy.tables = append(g.copy.tables, database.Table{Name: leaf, Root: g.Name, IsWhole: true, Old: old})
		}
	}
	// With these locks, both sessions can still read once the server's DDL stands in the queue.
	return w.monitor.run(ctx, endsIfSuspended+"LOCK TABLE "+namesOf(gates)+" IN ACCESS SHARE MODE")
}

// completeCopies catches up on all whole tables, when the server has come to its first gate. It reports whether there still are intruders there.
func (w *watch) completeCopies(ctx context.Context, g *gate, server peer, in, closer *barrier, hasIntruders bool) (bool, error) {
	if g.isWhole() && server.isForAll() && hasIntruders { // they may finish first, since our reading keeps the server waiting
		w.lower(ctx, in)
		var err error
		if hasIntruders, err = w.outwaitIntruders(ctx, g, server, closer); err != nil {
			return true, err
		}
	}
	if w.othersCommitted(ctx) {
		for _, whole := range w.wholeGates() {
			if err := w.catchUp(ctx, whole); err != nil {
				return true, err
			}
		}
	}
	w.isCopying = false
	// The snapshot is taken first, for the server may go on as soon as both sessions have let go.
	return hasIntruders, cmp.Or(w.before.restart(ctx, frozen), w.monitor.restart(ctx, reading))
}

// outwaitIntruders waits for those whom the server's DDL has to wait for in any case. It reports whether some are left.
func (w *watch) outwaitIntruders(ctx context.Context, g *gate, server peer, closer *barrier) (bool, error) {
	goesFirst := func(p peer) bool { return p.IsGranted || !slices.Contains(p.Blockers, server.PID) }
	waitsOnlyForUs := func(p peer) bool {
		return w.holdsUp(p) && !slices.Contains(p.Blockers, server.PID)
	}
	for began := time.Now(); ; time.Sleep(min(time.Since(began)/10, 20*time.Millisecond)) {
		v, err := w.look(ctx)
		if err != nil {
			return true, err
		}
		if !slices.ContainsFunc(g.intruders(v, server, closer), goesFirst) {
			return false, nil
		}
		holdsOthersUp := len(w.gates) > 1 || slices.ContainsFunc(slices.Concat(v.others, v.readers), waitsOnlyForUs)
		if len(v.servers) == 0 || holdsOthersUp && time.Since(began) > maxWait {
			return true, nil
		}
	}
}

func (w *watch) catchUp(ctx context.Context, g *gate) error {
	g.copy.gone, g.copy.come = map[string]string{}, map[string]string{}
	for _, leaf := range g.Leaves {
		ended, made, err := w.changedVersions(ctx, leaf, true, true)
		if err != nil {
			return err
		}
		if g.copy.gone[leaf], err = linesOf(ctx, w.before, leaf, ended); err != nil {
			return err
		}
		if g.copy.come[leaf], err = linesOf(ctx, w.monitor, leaf, made); err != nil {
			return err
		}
	}
	return nil
}

func linesOf(ctx context.Context, s *session, table string, versions []version) (string, error) {
	const maxChanged = 10 * batchSize
	if len(versions) > maxChanged {
		return "", errors.New("others changed too much of " + table + " while it was copied")
	}
	var lines bytes.Buffer
	for batch := range slices.Chunk(versions, batchSize) {
		if _, err := copyTo(ctx, s, &lines, table, atPlaces(batch)); err != nil {
			return "", err
		}
	}
	return lines.String(), nil
}

// amend brings the stored copy of a table up to the moment at which the server came.
func (w *watch) amend(side *database.Side, gone, come string) error {
	if gone == "" && come == "" {
		return nil
	}
	side.Count += int64(strings.Count(come, "\n") - strings.Count(gone, "\n"))
	unwanted := map[string]int{}
	for line := range strings.Lines(gone) {
		unwanted[line]++
	}
	return w.rows.Amend(side.Part, func(old io.Reader, amended io.Writer) error {
		lines, out := bufio.NewReader(old), bufio.NewWriter(amended)
		for {
			line, err := lines.ReadString('\n')
			switch {
			case errors.Is(err, io.EOF):
				_, _ = out.WriteString(come) // Flush reports a fault
				return out.Flush()
			case err != nil:
				return err
			case unwanted[line] > 0:
				unwanted[line]--
			default:
				_, _ = out.WriteString(line)
			}
		}
	})
}

func (w *watch) storeWhole(ctx context.Context, image *database.Image, g *gate) (err error) {
	isShared := g.isShared && w.othersCommitted(ctx)
	condition := "true"
	if isShared && g.action&sql.Reshapes == 0 && len(w.server.ids) > 0 && !w.mayHaveUnseenIDs(g) { // what others have added since is theirs
		condition = fmt.Sprintf("t.xmin::text::bigint IN (%s)", listOf(w.server.ids))
	}
	for _, t := range g.copy.tables {
		if t.New, err = w.copyRows(ctx, w.monitor, t.Name, "new", condition); err != nil {
			return err
		}
		if isShared && condition == "true" && t.New.Count > 0 {
			return errors.New("another session wrote to " + t.Name + " at the same moment, and its rows cannot be told from the call's")
		}
		if isShared && !g.missesNone || g.isStale {
			image.Loss = mayBeMissing(t.Name)
		}
		if err := w.amend(&t.Old, g.copy.gone[t.Name], g.copy.come[t.Name]); err != nil {
			return err
		}
		if t.Old.Count+t.New.Count > 0 || image.IsReplaced(t) {
			image.Tables = append(image.Tables, t)
		}
	}
	return nil
}

// storeCreated takes the rows that a new table got in the transaction that made it.
func (w *watch) storeCreated(ctx context.Context, image *database.Image) (err error) {
	for _, o := range database.Missing(image.After, image.Before) {
		isKnown := func(t database.Table) bool { return t.Name == o.Name }
		wasThere := func(old database.Object) bool { return old.Kind == "table" && old.Name == o.Name }
		if o.Kind != "table" || slices.ContainsFunc(image.Tables, isKnown) || image.Added != nil && slices.ContainsFunc(image.Before, wasThere) {
			continue
		}
		t := database.Table{Name: o.Name, Root: o.Name, IsWhole: true}
		const madeWithIt = `t.xmin = (SELECT xmin FROM pg_type WHERE typrelid = t.tableoid)`
		if t.New, err = w.copyRows(ctx, w.monitor, o.Name, "new", madeWithIt); err != nil {
			return err
		}
		image.Tables = append(image.Tables, t)
	}
	return nil
}
