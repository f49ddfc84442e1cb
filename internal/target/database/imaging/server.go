package imaging

import (
	"slices"
	"strings"
	"sync/atomic"

	"github.com/chronoguard/chronoguard/classify"
	"github.com/chronoguard/chronoguard/internal/lang/sql"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/target/database"
	"github.com/chronoguard/chronoguard/internal/target/database/dbimage"
	"github.com/chronoguard/chronoguard/internal/target/database/discovery"
	"github.com/chronoguard/chronoguard/internal/target/database/engines"
)

// BehindServer returns the target for the SQL that an MCP server runs on a database, or nil if that may have no image.
func (s Setup) BehindServer(address, top, session string) *dbimage.Target {
	db, err := s.Open(address)
	if err != nil || discovery.SaysProduction(address) || !database.IsLocal(address) && !slices.Contains(s.Named, address) {
		return nil
	}
	s.Named = []string{address}
	var hasLeft atomic.Bool // is set once the server may have been told to use another database
	read := func(call target.Call) (dbimage.Intent, bool) {
		text := sql.TextIn(call.Arguments)
		scope := sql.ScopeOf(text, strings.HasPrefix(db.Identity, "mysql"))
		namesOther := slices.ContainsFunc(scope.Databases, func(name string) bool { return name != db.Name() })
		if namesOther && scope.ChangesSession {
			hasLeft.Store(true)
		}
		isOurs := text != "" && scope.IsKnown && !scope.ChangesSession && !namesOther && !hasLeft.Load()
		intent := dbimage.Intent{Writes: true, Destroys: call.Class == classify.Destructive, MayDrop: scope.Drops, IsServer: true}
		return intent, isOurs && engines.All.WhyAnother(db.Engine.Address(), call.Arguments) == ""
	}
	return &dbimage.Target{Finder: s.Finder(), Database: db, Project: top, Session: session, Read: read}
}
