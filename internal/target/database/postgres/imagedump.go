package postgres

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/chronoguard/chronoguard/internal/lang/words"
	"github.com/chronoguard/chronoguard/internal/target/database/dbimage"
	"github.com/chronoguard/chronoguard/internal/text/plain"
	"github.com/chronoguard/chronoguard/internal/text/redact"
)

// This file gets the definitions in a database's schemas from pg_dump.

// dumperPlaces are where packages put the programs of one version, which are often not on the PATH.
var dumperPlaces = []string{
	"/usr/lib/postgresql/%d/bin", "/usr/pgsql-%d/bin", "/opt/homebrew/opt/postgresql@%d/bin", "/usr/local/opt/postgresql@%d/bin",
	"/Applications/Postgres.app/Contents/Versions/%d/bin", `C:\Program Files\PostgreSQL\%d\bin`,
}

func majorVersion(ctx context.Context, s *session) (int, error) {
	return value[int](ctx, s, `SELECT current_setting('server_version_num')::int / 10000`)
}

func hasDumper(ctx context.Context, s *session) bool {
	major, err := majorVersion(ctx, s)
	return err == nil && findDumper(ctx, major) != ""
}

// findDumper returns the oldest pg_dump that is as new as a server, or "". So each process finds the same one, whose texts can be compared.
func findDumper(ctx context.Context, major int) (path string) {
	const versionsAhead = 6
	oldest := 0
	consider := func(folder string) {
		program, err := exec.LookPath(filepath.Join(folder, "pg_dump"))
		if err != nil || oldest == major || !filepath.IsAbs(folder) {
			return
		}
		out, _ := exec.CommandContext(ctx, program, "--version").Output() // one that does not run has no version
		var version int
		if _, err := fmt.Sscanf(string(out), "pg_dump (PostgreSQL) %d", &version); err != nil || version < major {
			return
		}
		if oldest == 0 || version < oldest {
			path, oldest = program, version
		}
	}
	for version := major; version <= major+versionsAhead; version++ {
		for _, place := range dumperPlaces {
			consider(fmt.Sprintf(place, version))
		}
	}
	for _, folder := range append(filepath.SplitList(os.Getenv("PATH")), "/opt/homebrew/opt/libpq/bin", "/usr/local/opt/libpq/bin") {
		consider(folder)
	}
	return path
}

// dump returns the schema as the session's snapshot has it.
func (e *Engine) dump(ctx context.Context, s *session, program string) (string, error) {
	snapshot, err := value[string](ctx, s, `SELECT pg_export_snapshot()`)
	if err != nil {
		return "", err
	}
	cmd := exec.CommandContext(ctx, program, "--schema-only", "--no-subscriptions", "--no-password", "--encoding=UTF8",
		"--snapshot="+snapshot, fmt.Sprint("--lock-wait-timeout=", maxWait.Milliseconds()))
	cmd.Env = append(os.Environ(), e.libpqVariables()...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	switch said := stderr.String(); {
	case err == nil:
		return strings.ReplaceAll(string(out), lineEnd(out), "\n"), nil
	case strings.Contains(said, "timeout") || strings.Contains(said, "does not exist") || strings.Contains(said, "cache lookup"):
		return "", dbimage.ErrMoved
	default:
		return "", errors.New("pg_dump failed: " + plain.Clip(redact.Text(strings.Join(strings.Fields(said), " ")), 200))
	}
}

// lineEnd returns that of a dump. On Windows, pg_dump puts a carriage return before each line feed, even within a function's text.
func lineEnd(dump []byte) string {
	if bytes.HasPrefix(dump, []byte("--\r\n")) {
		return "\r\n"
	}
	return "\n"
}

// libpqVariables keep the password out of pg_dump's command line.
func (e *Engine) libpqVariables() []string {
	config := e.pool.config
	variables := []string{
		"PGHOST=" + config.Host, "PGPORT=" + strconv.Itoa(int(config.Port)), "PGDATABASE=" + config.Database, "PGUSER=" + config.User,
		"PGPASSWORD=" + config.Password, "PGAPPNAME=" + ownName, "LC_MESSAGES=C", "LANGUAGE=",
	}
	address, _ := url.Parse(e.address) // open has written it
	for _, name := range []string{"sslmode", "sslrootcert", "sslcert", "sslkey"} {
		if setting := address.Query().Get(name); setting != "" {
			variables = append(variables, "PG"+strings.ToUpper(name)+"="+setting)
		}
	}
	return variables
}

// The stages in which definitions are made.
const (
	ofDatabase = iota
	ofSchema
	beforeRows
	afterRows
	ofSettings
)

var (
	entryHeader = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`\n--\n-- Name: (.*); Type: ([A-Z ]+); Schema: (.*); Owner: ([^;\n]*).*\n--\n`)
	})
	// pg_dump says where things go in lines between its entries, and only when that changes.
	placeSetting = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`\n+SET (default_tablespace|default_table_access_method) = (.*);\n*$`)
	})
	// followsRows has the types of entries that come after the rows in a whole dump.
	followsRows = words.NewSet("CONSTRAINT INDEX STATISTICS RULE TRIGGER FK CHECK POLICY ROW PUBLICATION ACL EVENT")
)

// definitionsIn cuts a dump into its entries, and returns them with the roles that own them. It leaves out those about schemas themselves.
func definitionsIn(dump string) (all []dbimage.Definition, owners []string) {
	dump, _, _ = strings.Cut(dump, "\n--\n-- PostgreSQL database dump complete\n")
	headers := entryHeader().FindAllStringSubmatch(dump, -1)
	bodies := entryHeader().Split(dump, -1)
	places, stage := map[string]string{}, beforeRows
	withoutPlaces(bodies[0], places)
	for i, header := range headers {
		name, kind, schema, owner := header[1], header[2], header[3], header[4]
		if firstWord, _, _ := strings.Cut(kind, " "); followsRows[firstWord] || kind == "DEFAULT ACL" {
			stage = afterRows
		}
		d := dbimage.Definition{Kind: strings.ToLower(kind), Name: strings.TrimPrefix(schema+"."+name, "-."), Stage: stage}
		d.SQL = inPlace(kind, withoutPlaces(bodies[i+1], nil), places)
		withoutPlaces(bodies[i+1], places)
		isAboutOther := kind == "ACL" || kind == "COMMENT"
		if kind == "SCHEMA" || isAboutOther && strings.HasPrefix(name, "SCHEMA ") {
			continue
		}
		all = append(all, d)
		if !isAboutOther && owner != "-" && owner != "" && !slices.Contains(owners, owner) {
			owners = append(owners, owner)
		}
	}
	return all, owners
}

// withoutPlaces returns an entry without the settings at its end, and notes those in places unless that is nil.
func withoutPlaces(body string, places map[string]string) string {
	for found := placeSetting().FindStringSubmatch(body); found != nil; found = placeSetting().FindStringSubmatch(body) {
		body = strings.TrimSuffix(body, found[0])
		if places != nil {
			places[found[1]] = found[2]
		}
	}
	return strings.TrimSpace(body)
}

// inPlace makes a definition stand by itself if its thing is not stored in the usual way.
func inPlace(kind, statements string, places map[string]string) string {
	if kind != "TABLE" && kind != "INDEX" && kind != "CONSTRAINT" && kind != "MATERIALIZED VIEW" {
		return statements
	}
	for _, usual := range [][2]string{{"default_tablespace", "''"}, {"default_table_access_method", "heap"}} {
		if chosen := places[usual[0]]; chosen != "" && chosen != usual[1] {
			statements = fmt.Sprintf("SET LOCAL %s = %s;\n%s\nSET LOCAL %[1]s = %[4]s;", usual[0], chosen, statements, usual[1])
		}
	}
	return statements
}

// listOfVarchars matches how PostgreSQL shows `status IN ('a', 'b')` for a varchar.
var listOfVarchars = sync.OnceValue(func() *regexp.Regexp {
	const item = `'(?:[^']|'')*'::character varying`
	return regexp.MustCompile(`\(((?:\w+|"[^"]+")(?:\.(?:\w+|"[^"]+"))?)\)::text (= ANY|<> ALL) \(\(ARRAY\[(` + item + `(?:, ` + item + `)*)\]\)::text\[\]\)`)
})

// toRun returns the statements that make a definition. Read back as it is shown, such a list would become another expression.
func toRun(d dbimage.Definition) string {
	if d.Kind == "function" || d.Kind == "procedure" || d.Kind == "comment" {
		return d.SQL
	}
	return listOfVarchars().ReplaceAllStringFunc(d.SQL, func(shown string) string {
		parts := listOfVarchars().FindStringSubmatch(shown)
		return parts[1] + map[string]string{"= ANY": " IN (", "<> ALL": " NOT IN ("}[parts[2]] + parts[3] + ")"
	})
}
