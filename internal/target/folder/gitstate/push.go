package gitstate

import (
	"cmp"
	"context"
	"fmt"
	"strings"
)

// RemoteBranch returns the ref that mirrors where a push goes, such as origin/main, or "" if there is none.
// remote and branch may be "", as in a plain `git push`.
func (r Repository) RemoteBranch(ctx context.Context, remote, branch string) string {
	name := func(revision string) string {
		out, err := r.git(ctx, "", "rev-parse", "--abbrev-ref", "--verify", "--end-of-options", revision)
		if err != nil {
			return ""
		}
		return strings.TrimSpace(out)
	}
	if branch == "" || branch == "HEAD" {
		if tracked := name("@{push}"); branch == "" && tracked != "" && strings.HasPrefix(tracked, remote) {
			return tracked
		}
		branch = name("HEAD")
	}
	return name("refs/remotes/" + cmp.Or(remote, "origin") + "/" + strings.TrimPrefix(branch, "refs/heads/"))
}

// Commits returns a line for each of the newest commits that tip has and base lacks. base may be "".
func (r Repository) Commits(ctx context.Context, tip, base string, limit int) ([]string, error) {
	revisions := "refs/remotes/" + tip
	if base != "" {
		revisions = base + ".." + revisions
	}
	out, err := r.git(ctx, "", "log", "--format=%h “%s” by %an", fmt.Sprint("--max-count=", limit), "--end-of-options", revisions, "--")
	return strings.FieldsFunc(out, func(r rune) bool { return r == '\n' }), err
}
