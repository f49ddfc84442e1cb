// Package engines lists the kinds of databases whose SQL can be undone.
package engines

import (
	"github.com/chronoguard/chronoguard/internal/target/database"
	"github.com/chronoguard/chronoguard/internal/target/database/mysql"
	"github.com/chronoguard/chronoguard/internal/target/database/postgres"
	"github.com/chronoguard/chronoguard/internal/target/database/sqlite"
)

// All has a line for each engine.
var All = database.Drivers{
	postgres.Driver,
	mysql.Driver,
	sqlite.Driver,
}
