package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/chronoguard/chronoguard/internal/lang/shell"
	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/text/plain"
	"github.com/chronoguard/chronoguard/internal/text/redact"
)

// This file talks to the remote, with the person's own settings and logins.

// How long the remote may take to list its refs, and to send or take commits.
const (
	listTimeout     = 15 * time.Second
	transferTimeout = 5 * time.Minute
)

func (p *plan) git(ctx context.Context, timeout time.Duration, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, "git", append([]string{"-C", p.WorkTree, "-c", "core.fsmonitor=false", "-c", "core.hooksPath=" + os.DevNull}, args...)...)
	cmd.Env = os.Environ()
	if !p.IsChecked { // a hook must not ask for a password on its client's screen
		cmd.Env = append(cmd.Env, "GIT_TERMINAL_PROMPT=0", "SSH_ASKPASS_REQUIRE=force", "SSH_ASKPASS="+cmp.Or(os.Getenv("SSH_ASKPASS"), "false"))
	}
	cmd.WaitDelay = time.Second
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		said := cmp.Or(strings.Join(strings.Fields(string(exit.Stderr)), " "), "it did not answer in time")
		err = errors.New("git: " + plain.Clip(redact.Text(said), 300))
	}
	return strings.TrimSpace(string(out)), err
}

// setting returns "" for one that is not set.
func (p *plan) setting(ctx context.Context, key string) string {
	value, _ := p.git(ctx, listTimeout, "config", "--get", key)
	return value
}

// url returns where pushes go. It is never stored, since it may hold a password.
func (p *plan) url(ctx context.Context) (string, error) {
	url, err := p.git(ctx, listTimeout, "remote", "get-url", "--push", "--all", "--", p.Remote)
	switch {
	case err != nil:
		return "", fmt.Errorf("the repository in %s has no such remote", p.WorkTree)
	case strings.Contains(url, "\n"):
		return "", errors.New("the remote has several addresses")
	case p.URLDigest != "" && p.URLDigest != digestOf(url):
		return "", fmt.Errorf("the remote %s has another address now", p.Remote)
	}
	return url, nil
}

// digestOf leaves out a login, which may have been renewed.
func digestOf(url string) string { return ident.Digest(url[strings.LastIndex(url, "@")+1:]) }

// findRefs works out the remote, and which of its refs the pushes may move.
func (p *plan) findRefs(ctx context.Context, pushes []shell.Push) error {
	if p.WorkTree == "" {
		return errors.New("it runs in no repository")
	}
	current, _ := p.git(ctx, listTimeout, "symbolic-ref", "-q", "--short", "HEAD") // on no branch, a push has to name its ref
	remote := cmp.Or(pushes[0].Remote, p.setting(ctx, "branch."+current+".pushRemote"), p.setting(ctx, "remote.pushDefault"), p.setting(ctx, "branch."+current+".remote"), "origin")
	p.Remote = redact.Text(remote)
	url, err := p.url(ctx)
	if err != nil {
		return err
	}
	p.URLDigest = digestOf(url)
	way := p.setting(ctx, "push.default")
	if p.setting(ctx, "remote."+remote+".push")+p.setting(ctx, "remote."+remote+".mirror") != "" || way == "matching" {
		return errors.New("git's settings make it push more than it names")
	}
	var refs []string
	for _, push := range pushes {
		for _, refspec := range append(slices.Clone(push.Refspecs), "HEAD")[:max(1, len(push.Refspecs))] {
			source, destination, hasBoth := strings.Cut(strings.TrimPrefix(refspec, "+"), ":")
			p.MayDelete = p.MayDelete || push.Deletes || source == ""
			if source == "HEAD" || source == "@" {
				source = current
			}
			if !hasBoth && (way == "upstream" || way == "tracking") {
				refs = append(refs, fullNamesOf(p.setting(ctx, "branch."+source+".merge"))...)
			}
			refs = append(refs, fullNamesOf(cmp.Or(destination, source))...)
		}
	}
	slices.Sort(refs)
	for _, ref := range slices.Compact(refs) {
		p.Moves = append(p.Moves, move{Ref: ref})
	}
	if p.Moves == nil {
		return errors.New("nothing shows which branch it is for")
	}
	return nil
}

func fullNamesOf(name string) []string {
	switch {
	case name == "":
		return nil
	case strings.HasPrefix(name, "refs/"):
		return []string{name}
	}
	return []string{"refs/heads/" + name, "refs/tags/" + name, "refs/" + name}
}

// look returns the commit of each of the plan's refs that the remote has.
func (p *plan) look(ctx context.Context) (map[string]string, error) {
	url, err := p.url(ctx)
	if err != nil {
		return nil, err
	}
	args := []string{"ls-remote", "--refs", "--", url}
	for _, m := range p.Moves {
		args = append(args, m.Ref)
	}
	out, err := p.git(ctx, listTimeout, args...)
	commits := map[string]string{}
	for line := range strings.Lines(out) {
		commit, ref, _ := strings.Cut(strings.TrimSpace(line), "\t")
		commits[ref] = commit
	}
	return commits, err
}

func (p *plan) has(ctx context.Context, commit string) bool {
	_, err := p.git(ctx, listTimeout, "cat-file", "-e", commit)
	return err == nil
}

// fetch gets the commit at which a ref stands, unless that is here already. It moves no ref here.
func (p *plan) fetch(ctx context.Context, ref, commit string) error {
	if commit == "" || p.has(ctx, commit) {
		return nil
	}
	url, err := p.url(ctx)
	if err == nil {
		_, err = p.git(ctx, transferTimeout, "fetch", "-q", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--no-recurse-submodules", "--", url, ref)
	}
	if err == nil && !p.has(ctx, commit) {
		err = fmt.Errorf("%s has just moved again", ref)
	}
	return err
}

// push moves each ref from its Before to its After, and only if it still stands at the first.
func (p *plan) push(ctx context.Context, moves []move) error {
	args := []string{"push", "-q", "--no-verify", "--no-follow-tags", "--recurse-submodules=no"}
	var refspecs []string
	for _, m := range moves {
		args = append(args, "--force-with-lease="+m.Ref+":"+m.Before)
		refspecs = append(refspecs, m.After+":"+m.Ref)
	}
	_, err := p.git(ctx, transferTimeout, slices.Concat(args, []string{"--", p.Remote}, refspecs)...)
	return err
}
