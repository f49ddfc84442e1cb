package store

import (
	"cmp"
	"context"
	"math"
	"path/filepath"
	"strings"
	"time"
)

// A StepFilter chooses steps. Each field that is not zero has to match.
type StepFilter struct {
	Since, Until time.Time
	// Server, Agent and Env are compared without regard to letter case.
	Server, Agent, Env string
	Machine, Saga      string
	// Near is a folder. It chooses the steps whose project contains it or lies within it, those that have no project, and all that have an origin.
	Near string
	// OlderThan is the id of a step, for the next page of a list.
	OlderThan int64
}

// projectFolder is a step's project in the form that [asFolder] gives.
const projectFolder = `(rtrim(replace(project, '\', '/'), '/') || '/')`

// asFolder returns a path with forward slashes and with one at its end, so that it is the start of all that lies in it.
func asFolder(path string) string {
	if path == "" {
		return ""
	}
	return strings.TrimSuffix(strings.ReplaceAll(filepath.ToSlash(path), `\`, "/"), "/") + "/"
}

// NewestSteps returns at most limit steps of all sagas, newest first, without their numbers.
func (s *Store) NewestSteps(ctx context.Context, f StepFilter, limit int) ([]Step, error) {
	until := cmp.Or(micros(f.Until), math.MaxInt64)
	return list(s.direct(ctx), readStep, stepColumns+`WHERE seq < $1 AND started >= $2 AND started < $3
		AND lower($4) IN (lower(server), '') AND lower($5) IN (lower(agent), '') AND lower($6) IN (lower(env), '')
		AND $7 IN (machine, '') AND $8 IN (saga, '')
		AND (origin <> '' OR substr(`+projectFolder+`, 1, length($10)) = $10 OR `+projectFolder+` IN ('/', substr($10, 1, length(`+projectFolder+`))))
		ORDER BY seq DESC LIMIT $9`,
		cmp.Or(f.OlderThan, math.MaxInt64), micros(f.Since), until, f.Server, f.Agent, f.Env, f.Machine, f.Saga, limit, asFolder(f.Near))
}

// IsInProject reports whether a real folder lies in the project of any step.
func (s *Store) IsInProject(ctx context.Context, folder string) (is bool, err error) {
	for ; err == nil && !is && folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		// The index is used only if the query repeats its condition.
		err = s.direct(ctx).row(`SELECT EXISTS (SELECT 1 FROM steps WHERE length(project) > 1 AND project = $1)`, folder)(&is)
	}
	return is, err
}

// A ProjectUse is a project, and the id of its newest step.
type ProjectUse struct {
	Project    string
	NewestStep int64
}

// ProjectsSince returns the projects of a machine's steps that are newer than the one with an id.
func (s *Store) ProjectsSince(ctx context.Context, machine string, id int64) ([]ProjectUse, error) {
	read := func(row scan) (use ProjectUse, err error) {
		err = row(&use.Project, &use.NewestStep)
		return use, err
	}
	return list(s.direct(ctx), read, `SELECT project, max(seq) FROM steps WHERE seq > $2 AND machine = $1 GROUP BY project`, machine, id)
}
