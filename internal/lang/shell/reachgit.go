package shell

import (
	"path"
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/internal/lang/effect"
	"github.com/chronoguard/chronoguard/internal/lang/options"
	"github.com/chronoguard/chronoguard/internal/lang/words"
)

// A GitCommand is one run of git that writes to a repository.
type GitCommand struct {
	// Dir is the absolute folder in which it runs, which may be a pattern.
	Dir string
	// Name is its subcommand, and Args the words after that.
	Name string
	Args []string
	// Overwrites are the tracked paths whose uncommitted changes it drops or puts aside.
	// They are absolute patterns, or "" for all of the work tree.
	Overwrites []string
	// RemovesUntracked is set if it takes away files that git does not have, and RemovesIgnored if those that git ignores go too.
	RemovesUntracked, RemovesIgnored bool
}

// A Push is a run of git push that forces or deletes.
type Push struct {
	// Dir is the absolute folder in which it runs.
	Dir string
	// Remote and Refspecs are as the command has them, and may be left out.
	Remote   string
	Refspecs []string
	Deletes  bool
	// FollowsGit is set if an earlier part of the command may change what is pushed.
	FollowsGit bool
	// isPlain is set if it moves only the refs that it names, or that of the branch which is checked out now.
	isPlain bool
}

// HasPlainPushes reports whether all that the command may drop from a remote shows in Pushes, which are then for one remote.
func (r Reach) HasPlainPushes() bool {
	return len(r.Pushes) > 0 && len(r.Pushes) == r.forcedPushes &&
		!slices.ContainsFunc(r.Pushes, func(p Push) bool { return !p.isPlain || p.Dir != r.Pushes[0].Dir || p.Remote != r.Pushes[0].Remote })
}

// BesidePushes returns the reach as if another target had taken the forced pushes.
func (r Reach) BesidePushes() Reach {
	r.Outside, r.Why = r.outsideBesidePushes, r.whyBesidePushes
	return r
}

// staysOnBranch are the subcommands after which a push still goes where it would now.
var staysOnBranch = words.NewSet("add rm mv commit reset restore fetch pull merge cherry-pick revert stash tag push")

// leavesPushAlone reports whether an earlier command cannot change where a push goes. namesRefs says that the push does not go by HEAD.
func leavesPushAlone(earlier GitCommand, namesRefs bool) bool {
	rebasesInPlace := earlier.Name == "rebase" && len(withoutOptions(earlier.Args)) <= 1
	return staysOnBranch[earlier.Name] || rebasesInPlace || namesRefs && earlier.Name != "remote" && earlier.Name != "config"
}

var gitPushOptions = options.New(0, "-fnquv -d|--delete -o|--push-option= --*?")

// notePush takes a forced push. isAsSetUp is false if options or variables give git another repository or other settings.
func (t *tracer) notePush(args arguments, isAsSetUp bool) {
	t.forcedPushes++
	line := gitPushOptions.Parse(args)
	folders := t.folders()
	if len(folders) != 1 || strings.Contains(folders[0]+strings.Join(args, ""), computed) {
		return
	}
	push := Push{Dir: folders[0], Remote: line.Operand(0), Deletes: line.Has("-d"), FollowsGit: len(t.Git) > 0}
	push.Refspecs = line.Operands[min(1, len(line.Operands)):]
	namesRefs := len(push.Refspecs) > 0 && !slices.ContainsFunc(push.Refspecs, func(refspec string) bool {
		return strings.HasSuffix(refspec, "HEAD") || strings.HasSuffix(refspec, "@")
	})
	movesMore := args.mention("", "all", "branches", "mirror", "prune", "tags", "follow-tags", "repo", "recurse-submodules", "receive-pack", "exec") ||
		slices.ContainsFunc(push.Refspecs, func(refspec string) bool {
			return strings.ContainsAny(refspec, "*?[") || strings.TrimPrefix(refspec, "+") == ":"
		})
	mayBeLedElsewhere := t.RunsProgram && !namesRefs || slices.ContainsFunc(t.Git, func(earlier GitCommand) bool { return !leavesPushAlone(earlier, namesRefs) })
	push.isPlain = isAsSetUp && line.Unknown == "" && !movesMore && !mayBeLedElsewhere && !t.isInLoop
	t.Pushes = append(t.Pushes, push)
}

var (
	gitWraps = words.NewSet("lfs subtree submodule")
	gitSends = words.NewSet("push send-email send-pack request-pull svn")
	// gitUndoable are the subcommands that can destroy only files, refs, the stash, the index and the config.
	gitUndoable = words.NewSet("reset clean checkout switch restore rm branch tag stash remote update-ref notes")
	// gitCollects may remove the commits that no ref has any more.
	gitCollects = words.NewSet("gc repack maintenance")

	gitCloneOptions    = options.New(0, "-lnqsv -bcjou= --branch= --config= --depth= --filter= --jobs= --origin= --reference= --template= --*?")
	gitWorktreeOptions = options.New(0, "-dfq -bB= --reason= --*?")
)

func (t *tracer) git(c call, level effect.Level) {
	own := gitOptions.Parse(c.args)
	sub, args := own.Operand(0), arguments(own.Operands[min(1, len(own.Operands)):])
	outer := t.dirs
	defer func() { t.dirs = outer }()
	for _, folder := range own.Values("-C") {
		t.dirs = t.folderAfter(call{"cd", []string{folder}})
	}
	t.RunsProgram = t.RunsProgram || args.first() == "foreach" || args.first() == "run" || sub == "rebase" && args.mention("x", "exec")

	isRedirected := own.Unknown != "" || own.Has("--git-dir", "--work-tree") || t.variables["GIT_DIR"] != nil || t.variables["GIT_WORK_TREE"] != nil
	isGuessed := strings.Contains(strings.Join(t.dirs, ""), computed)
	switch {
	case sub == "push" && args.mention("n", "dry-run") && !args.mention("", "no-verify", "no-thin"):
	case sub == "config" && args.mention("", "global", "system"):
		t.beyond(c, "it changes git's settings for all your projects")
	case sub == "push" && level == effect.Destroys:
		t.setOutside(c, "it may drop commits from a remote, where others may have built on them")
		t.notePush(args, !isRedirected && !own.Has("-c", "--config-env"))
		t.noteGit(GitCommand{Name: sub})
	case gitSends[sub], gitWraps[sub] && strings.Contains(c.String(), " push"):
		t.beyond(c, "it sends commits to a remote, where others may see them at once")
		t.noteGit(GitCommand{Name: sub})
	case level == effect.Destroys && (sub == "worktree" || sub == "submodule" && args.first() == "deinit" || isGuessed && gitUndoable[sub]):
		t.unlisted(c.String())
		t.noteGit(GitCommand{Name: sub, Args: args})
	case level == effect.Destroys && (isRedirected || isGuessed || !gitUndoable[sub]):
		t.unbounded(c.String())
		t.noteGit(GitCommand{Name: sub, Args: args})
	case gitCollects[sub] && t.isAccountedFor:
		t.unbounded(c.String() + " may remove the commits that an undo needs")
	case isRedirected || strings.Contains(strings.Join(t.folders(), ""), computed):
		t.unresolved(c.String())
	case sub == "clone":
		t.write(Path{Name: cloneFolder(gitCloneOptions.Parse(args)), Follows: true, IsWhole: true})
	case sub == "init":
		t.write(Path{Name: lastOperand(args) + "/.git", Follows: true, IsWhole: true})
	default:
		t.gitInRepository(sub, args, level)
	}
}

func cloneFolder(line options.Line) string {
	if len(line.Operands) > 1 {
		return line.Operands[len(line.Operands)-1]
	}
	_, name := path.Split(strings.ReplaceAll(strings.TrimSuffix(line.Operand(0), "/"), ":", "/"))
	if line.Has("--bare", "--mirror") {
		return strings.TrimSuffix(name, ".git") + ".git"
	}
	return strings.TrimSuffix(name, ".git")
}

func (t *tracer) gitInRepository(sub string, args arguments, level effect.Level) {
	command := GitCommand{Name: sub, Args: args}
	putsAside := sub == "stash" && !slices.Contains([]string{"pop", "apply", "drop", "clear", "branch"}, args.first())
	command.RemovesUntracked = sub == "clean" || putsAside && args.mention("u", "include-untracked")
	command.RemovesIgnored = sub == "clean" && args.mention("xX") || putsAside && args.mention("a", "all")
	switch {
	case sub == "worktree":
		for _, folder := range worktreeFolders(gitWorktreeOptions.Parse(args)) {
			t.write(Path{Name: folder, Follows: true, IsWhole: true})
			if args.first() == "add" {
				t.NewWorkTrees = append(t.NewWorkTrees, t.absolute(t.valuesOf(folder))...)
			}
		}
	case sub == "submodule" && args.first() == "add":
		t.write(Path{Name: cloneFolder(gitCloneOptions.Parse(args[1:])), IsWhole: true})
		t.write(Path{Name: ".gitmodules"})
	case sub == "mv":
		t.program(call{"mv", args}, effect.Changes)
	case sub == "config" && args.mention("f", "file"):
		t.write(Path{Name: withoutOptions(append(args, "."))[0], Follows: true})
	case sub == "archive" || sub == "format-patch" || sub == "diff" || sub == "log":
		t.outputs(call{sub, args})
	case sub == "bundle" && args.first() == "create":
		t.write(Path{Name: withoutOptions(append(args, "."))[1], Follows: true})
	case putsAside, level == effect.Destroys && (sub == "reset" || sub == "switch"):
		command.Overwrites = []string{""}
	case level == effect.Destroys && (sub == "checkout" || sub == "restore" || sub == "rm"):
		command.Overwrites = t.absolute(t.valuesOfAll(withoutOptions(args)))
		if sub == "checkout" && !slices.Contains(args, "--") {
			command.Overwrites = []string{""}
		}
	}
	t.noteGit(command)
	t.isAccountedFor = t.isAccountedFor || level == effect.Destroys
}

func worktreeFolders(line options.Line) []string {
	switch line.Operand(0) {
	case "add":
		return []string{line.Operand(1)}
	case "move":
		return line.Operands[1:]
	}
	return nil
}

// noteGit takes a command once for each folder in which it may run.
func (t *tracer) noteGit(command GitCommand) {
	command.Args = t.valuesOfAll(command.Args)
	if strings.Contains(strings.Join(command.Overwrites, ""), computed) {
		command.Overwrites = []string{""}
	}
	for _, command.Dir = range t.folders() {
		if !strings.Contains(command.Dir, computed) {
			t.Git = append(t.Git, command)
		}
	}
}

// first returns the first word that is not an option, or "".
func (a arguments) first() string { return append(withoutOptions(a), "")[0] }
