package mysql

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/target/database/dbimage"
)

// statusQuery needs no privilege. A statement is counted as it starts, so InnoDB's log position has to show one that ends later.
const statusQuery = `SHOW GLOBAL STATUS WHERE Variable_name LIKE 'Com\_%'
	OR Variable_name IN ('Innodb_lsn_current', 'Innodb_redo_log_current_lsn', 'Threads_connected', 'Connections', 'Aborted_connects')`

// The server counts the connections to all of its databases together, so ours to one image would be strangers to another.
// Each of ours therefore runs markStatement once, which applications have no use for, and its count is taken off.
const (
	markStatement = "SHOW PRIVILEGES"
	markCounter   = "Com_show_privileges"
)

// counting keeps a glance from reading the counts while another of this process's connections is open and not yet marked.
var counting sync.RWMutex

func numberIn(value string) int64 {
	number, _ := strconv.ParseInt(value, 10, 64) // the server has written it
	return number
}

// readingCounters are the starts of those that move although nothing is written.
var readingCounters = strings.Fields(`Com_select Com_show_ Com_set_option Com_begin Com_rollback Com_checksum Com_change_db Com_admin_commands Com_stmt_ Com_empty_query`)

// Glance is for [dbimage.Engine].
func (e *Engine) Glance(ctx context.Context, _ *dbimage.Image) (signs dbimage.Signs, err error) {
	err = e.with(ctx, func(s session) error {
		counting.Lock()
		status, err := s.texts(statusQuery)
		counting.Unlock()
		if err != nil {
			return err
		}
		var writes []string
		var position string
		var connected int64
		for _, row := range status {
			switch name, value := row[0], row[1]; {
			case name == "Threads_connected":
				connected = numberIn(value)
			case name == "Connections":
				signs.Connections += numberIn(value)
			case name == "Aborted_connects" || name == markCounter:
				signs.Connections -= numberIn(value)
			case strings.HasPrefix(name, "Innodb"):
				position = value
			case !slices.ContainsFunc(readingCounters, func(start string) bool { return strings.HasPrefix(name, start) }):
				writes = append(writes, value)
			}
		}
		signs.Activity = ident.Digest(writes...)
		if position != "" { // without it, as in MySQL before 8.0.30, every look has to read the tables
			signs.Mark = signs.Activity + " " + position
		}
		signs.Sessions, err = e.sessions(s, connected)
		return err
	})
	if hasCode(err, unknownDatabase) {
		return dbimage.Signs{IsMissing: true, Mark: "missing", Activity: "missing"}, nil
	}
	return signs, err
}

// sessionsQuery has the most seconds that may have passed since each was at work. Only MariaDB runs the first comment, and it has fractions of a second.
const sessionsQuery = `SELECT ID, USER, DB, COMMAND, /*M! TIME_MS / 1000 + 0 * */ (TIME - 1), ID = CONNECTION_ID() FROM information_schema.PROCESSLIST`

// sessions returns those that use the database, or none in particular. An account without the privilege PROCESS sees only its own.
func (e *Engine) sessions(s session, connected int64) (all []dbimage.Session, err error) {
	rows, err := s.texts(sessionsQuery)
	for _, row := range rows {
		id, user, chosen, command, isOwn := row[0], row[1], row[2], row[3], row[5] == "1"
		if command == "Daemon" || user == "system user" {
			continue
		}
		connected--
		isLeavingOrComing := command == "Quit" || command == "Connect"
		if isOwn || isLeavingOrComing || cmp.Or(chosen, e.config.DBName) != e.config.DBName {
			continue
		}
		session := dbimage.Session{ID: id, Name: "of " + user, Active: time.Now()}
		if idle, err := strconv.ParseFloat(row[4], 64); err == nil && idle > 0 && command == "Sleep" {
			session.Active = session.Active.Add(-time.Duration(idle * float64(time.Second)))
		}
		all = append(all, session)
	}
	if err != nil || connected <= 0 {
		return all, err
	}
	// One that has just ended may still have been counted.
	again, err := s.row(`SHOW GLOBAL STATUS LIKE 'Threads_connected'`)
	if err != nil {
		return nil, err
	}
	visible := slices.DeleteFunc(rows, func(row []string) bool { return row[3] == "Daemon" || row[1] == "system user" })
	if now, _ := strconv.Atoi(again[1]); now > len(visible) {
		all = append(all, dbimage.Session{ID: "hidden", Name: "of another account", Active: time.Now()})
	}
	return all, nil
}
