package dbimage

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/target/database"
)

// A connection that opens and closes during a call shows only in the server's count of connections.
// This file compares that count with what the call explains.

// A connectionCount is what is known of the connections that were made during a call.
type connectionCount struct {
	// made is how many the server has counted, apart from ours. It means nothing unless isCounted is set.
	made      int64
	isCounted bool
	// opened is how many a watcher saw the call open to that server. It means nothing unless isWatched is set.
	opened    int64
	isWatched bool
	// usual is how many a call of this kind makes as a rule.
	usual int64
	// isLongAndUnknown is set if the call was not brief, and nothing says that it writes to the database.
	isLongAndUnknown bool
	// onlyRemoves is set if an undo would put rows back and take none away.
	onlyRemoves bool
}

// doubt says why someone else may have connected, or returns "".
func (c connectionCount) doubt() string {
	switch {
	case c.isWatched && c.opened == 0:
		return "the command did not connect to it"
	case c.isWatched && c.isCounted && c.made > c.opened:
		return fmt.Sprintf("%d connections were made meanwhile, and the command made only %d", c.made, c.opened)
	case c.isWatched && c.isCounted && c.made == c.opened:
		return ""
	// From here on, nothing shows how many were the command's. A watched one has also connected to other databases of the server.
	case c.isCounted && c.made > c.usual:
		return fmt.Sprintf("%d connections were made meanwhile, and nothing shows that all were the command's", c.made)
	case !c.isWatched && c.isLongAndUnknown && !c.onlyRemoves:
		return "the command ran for a while unwatched, and nothing shows that it uses the database"
	}
	return ""
}

func (p *plan) countConnections(ctx context.Context, v visit, now Signs, made change, counts map[string]target.Counts, result target.Result) connectionCount {
	c := connectionCount{
		made:             now.Connections - v.Connections - now.PerGlance,
		isCounted:        v.Connections > 0 && now.Instance == v.Instance,
		opened:           p.openedBy(ctx, result),
		isWatched:        result.Connections != nil,
		usual:            p.usualConnections(made, result),
		isLongAndUnknown: !p.Writes && !v.isBrief(result),
		onlyRemoves:      made.from.IsPart,
	}
	for _, count := range counts {
		c.onlyRemoves = c.onlyRemoves && count.After == 0
	}
	return c
}

// openedBy returns how many connections a watched call has opened to the database's server.
func (p *plan) openedBy(ctx context.Context, result target.Result) int64 {
	var bySocket, byPort int64
	for address, count := range result.Connections {
		switch {
		case !database.IsAt(ctx, p.Address, address):
		case address.Path != "":
			bySocket += count
		default: // a program may try each of a host's addresses for one connection, as it does ::1 and 127.0.0.1
			byPort = max(byPort, count)
		}
	}
	return bySocket + byPort
}

// manyConnections is more than a framework's task makes.
const manyConnections = 12

// usualConnections returns how many a call can be taken to have made itself. A script that only changes rows makes one as a rule.
func (p *plan) usualConnections(made change, result target.Result) int64 {
	each := int64(1)
	if p.Writes || !made.from.IsPart {
		each = manyConnections
	}
	commands := slices.DeleteFunc(slices.Clone(result.Work), func(work target.Work) bool { return !mayRunPrograms(work) })
	return each * int64(max(1, len(commands)))
}

// isBrief reports whether each of the call's programs ended too soon for a person to have written meanwhile.
func (v visit) isBrief(result target.Result) bool {
	if result.Work == nil {
		began := slices.MaxFunc([]time.Time{v.Released, result.Began}, time.Time.Compare)
		return v.Ended.Sub(began) <= target.BriefCall
	}
	return !slices.ContainsFunc(result.Work, func(work target.Work) bool {
		return mayRunPrograms(work) && work.Ended.Sub(work.Began) > target.BriefCall
	})
}
