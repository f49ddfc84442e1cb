package shell

import (
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/classify/internal/effect"
	"github.com/chronoguard/chronoguard/internal/words"
)

var (
	gitReads = words.NewSet(`status log diff show blame annotate grep ls-files ls-tree ls-remote rev-parse rev-list describe shortlog
		cat-file for-each-ref show-ref show-branch merge-base name-rev count-objects check-ignore diff-tree whatchanged cherry
		range-diff version`)
	// Subcommands that have subcommands of their own.
	gitGroups       = words.NewSet("stash remote worktree submodule notes reflog lfs")
	gitGroupReads   = words.NewSet("list show status get-url ls-files")
	gitGroupRemoves = words.NewSet("drop clear remove rm prune delete expire deinit")
)

func git(args arguments) effect.Effect {
	rest := args.rest("-C -c --git-dir --work-tree")
	e := gitCommand(rest.at(0), rest.from(1))
	if own := args[:len(args)-len(rest)]; own.has("c", "config-env", "exec-path") {
		return e.Worse(effect.Unclear("git -c can make git run any program"))
	}
	return e
}

func gitCommand(sub string, args arguments) effect.Effect {
	operands := args.operands("--contains --merged --no-merged --points-at --sort --format --file -f")
	switch {
	case gitDestroys(sub, args, operands):
		return effect.Destroy(shown("git " + sub + " " + strings.Join(args, " ")))
	case sub == "", gitReads[sub] && !args.has("O", "output", "open-files-in-pager", "upload-pack", "exec", "ext-diff"):
	case sub == "clean" && args.has("n", "dry-run"):
	case (sub == "branch" || sub == "tag") && !args.has("dmMcCufs", "delete", "move", "copy", "set-upstream-to", "unset-upstream", "edit-description") &&
		(len(operands) == 0 || args.has("l", "list")):
	case sub == "config" && !args.has("e", "edit", "add", "unset", "unset-all", "replace-all", "rename-section", "remove-section") &&
		(args.has("l", "list", "get", "get-all", "get-regexp") && len(operands) < 2 || operands.at(0) == "get" || operands.at(0) == "list" ||
			len(operands) == 1 && strings.Contains(operands[0], ".")):
	case gitGroups[sub] && !args.has("", "output") && (gitGroupReads[args.at(0)] || len(operands) == 0 && sub != "stash"):
	default:
		return effect.Change(shown("git " + sub))
	}
	return effect.Effect{}
}

func gitDestroys(sub string, args, operands arguments) bool {
	switch sub {
	case "reset":
		return args.has("", "hard")
	case "clean":
		return !args.has("n", "dry-run")
	case "push":
		return args.has("fd", "force", "force-with-lease", "delete", "mirror", "prune") ||
			slices.ContainsFunc(operands, func(ref string) bool { return strings.HasPrefix(ref, "+") || strings.HasPrefix(ref, ":") })
	case "branch", "tag", "update-ref":
		return args.has("dD", "delete")
	case "checkout", "switch":
		return slices.Contains(args, "--") || slices.Contains(args, ".") || args.has("f", "force", "discard-changes")
	case "restore":
		return !args.has("S", "staged") || args.has("W", "worktree")
	case "rm":
		return !args.has("", "cached")
	case "gc":
		return args.has("", "prune")
	case "prune", "filter-branch", "filter-repo":
		return true
	}
	return gitGroups[sub] && gitGroupRemoves[operands.at(0)]
}
