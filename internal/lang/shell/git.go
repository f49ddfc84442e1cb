package shell

import (
	"slices"
	"strings"
	"sync"

	"github.com/chronoguard/chronoguard/internal/lang/effect"
	"github.com/chronoguard/chronoguard/internal/lang/options"
	"github.com/chronoguard/chronoguard/internal/lang/words"
)

var gitOptions = options.New(options.InOrder, "-P -Cc= --bare --git-dir= --literal-pathspecs --no-optional-locks --no-pager --no-replace-objects --work-tree=")

// The options that many subcommands share. --output and --ext-diff are not among them.
const (
	gitDiffOptions = `-abDprRstuwWz -BCMUl? -GIOS= --abbrev? --binary --cached --check --color? --color-moved? --color-words? --compact-summary --diff-algorithm=
		--diff-filter= --dirstat? --dst-prefix= --exit-code --find-copies? --find-renames? --full-index --function-context --histogram --ignore-all-space
		--ignore-blank-lines --ignore-cr-at-eol --ignore-space-at-eol --ignore-space-change --ignore-submodules? --inter-hunk-context= --merge-base --minimal
		--name-only --name-status --no-color --no-ext-diff --no-index --no-patch --no-prefix --no-renames --no-textconv --numstat --patch --patch-with-stat
		--timeout --pickaxe-all --pickaxe-regex --quiet --raw --relative? --shortstat --src-prefix= --staged --stat? --submodule? --summary --text
		--unified? --word-diff? --word-diff-regex= --no-commit-id --root`
	gitRevisionOptions = `-# -cEFgimP -nL= --abbrev-commit --after= --all --all-match --ancestry-path? --author= --author-date-order --before= --boundary --branches?
		--cc --cherry --cherry-mark --cherry-pick --children --committer= --count --date= --date-order --decorate? --exclude= --extended-regexp --first-parent
		--fixed-strings --follow --format? --full-diff --full-history --graph --grep= --invert-grep --left-only --left-right --max-count= --max-parents=
		--merges --min-parents= --no-abbrev-commit --no-decorate --no-merges --no-notes --no-walk? --not --notes? --objects --oneline --parents --pretty?
		--reflog --regexp-ignore-case --relative-date --remotes? --reverse --right-only --show-signature --simplify-by-decoration --since= --skip= --source
		--tags? --topo-order --until= --walk-reflogs`
	gitRefFilters = "--contains|--no-contains|--merged|--no-merged? --points-at= --format= --sort= --color? --no-color --column? --no-column -i --ignore-case"
)

// gitReaders has the subcommands that read, whatever their operands.
var gitReaders = map[string]string{
	"log show whatchanged rev-list diff diff-tree diff-index diff-files range-diff": gitDiffOptions + " " + gitRevisionOptions,
	"shortlog":       gitRevisionOptions + " -ens --email --numbered --summary --group=",
	"status":         "-bsvz -u? --ahead-behind --branch --column? --ignored? --ignore-submodules? --long --no-renames --porcelain? --short --show-stash --untracked-files? --verbose",
	"blame annotate": "-bceflnpstw -CM? -L= --date= --ignore-rev= --line-porcelain --porcelain --root --show-email --show-name --since=",
	"grep": `-# -acEFGhHiIlLnoPpqrvwWz -ABCefm= --and --or --not --all-match --break --cached --color? --count --extended-regexp --files-with-matches --fixed-strings
		--full-name --heading --ignore-case --invert-match --line-number --max-depth= --name-only --no-color --no-index --perl-regexp --untracked --word-regexp`,
	"ls-files":  "-cdikmostuvz -x= --cached --deleted --directory --eol --error-unmatch --exclude= --exclude-standard --full-name --ignored --modified --others --stage --unmerged",
	"ls-tree":   "-dlrtz --abbrev? --full-name --full-tree --long --name-only --name-status",
	"ls-remote": "-qt --branches --exit-code --get-url --heads --refs --sort= --symref --tags",
	"rev-parse": `-q --abbrev-ref? --absolute-git-dir --all --git-common-dir --git-dir --git-path= --is-bare-repository --is-inside-git-dir --is-inside-work-tree
		--is-shallow-repository --quiet --short? --show-cdup --show-prefix --show-superproject-working-tree --show-toplevel --symbolic --symbolic-full-name --verify`,
	"describe":                "--abbrev? --all --always --contains --dirty? --exact-match --exclude= --first-parent --long --match= --tags",
	"cat-file":                "-epst --batch? --batch-check? --batch-all-objects",
	"for-each-ref":            gitRefFilters + " --count=",
	"show-ref":                "-dqs --branches --dereference --hash? --head --heads --quiet --tags --verify",
	"show-branch":             "-ar --all --current --list --more? --remotes",
	"merge-base":              "-a --all --fork-point --independent --is-ancestor --octopus",
	"name-rev":                "--all --always --name-only --tags",
	"count-objects":           "-Hv --human-readable --verbose",
	"check-ignore check-attr": "-anqvz --all --no-index --quiet --verbose",
	"cherry version":          "-v",
	"fsck":                    "--dangling --full --no-dangling --no-progress --no-reflogs --unreachable",

	// These are named by two words.
	"stash·list stash·show reflog·show": gitDiffOptions + " " + gitRevisionOptions + " --include-untracked",
	"remote·show remote·get-url":        "-n --all --push",
	"worktree·list":                     "-vz --porcelain --verbose",
	"submodule·status":                  "--cached --recursive",
	"notes·list notes·show bisect·log":  "",
	"lfs·ls-files lfs·status":           "-alns --all --long --size",
}

var gitReaderTables = sync.OnceValue(func() map[string]*options.Table {
	tables := map[string]*options.Table{}
	for names, list := range gitReaders {
		table := options.New(0, list)
		for name := range strings.FieldsSeq(names) {
			tables[strings.ReplaceAll(name, "·", " ")] = table
		}
	}
	return tables
})

// A gitLister is a subcommand that reads or writes, depending on its operands.
type gitLister struct {
	table *options.Table
	reads func(line options.Line) bool
}

func hasNoOperands(line options.Line) bool { return len(line.Operands) == 0 }

// listsRefs reports whether the operands are patterns, and not the name of a new branch or tag.
func listsRefs(line options.Line) bool {
	return hasNoOperands(line) || line.Has("-l", "--points-at", "--contains")
}

var gitListers = map[string]gitLister{
	"branch": {options.New(0, gitRefFilters, "-l|--list -aqrv --abbrev? --all --no-abbrev --remotes --show-current --verbose"), listsRefs},
	"tag":    {options.New(0, gitRefFilters, "-l|--list -n?"), listsRefs},
	"config": {options.New(options.InOrder, `--get|--get-all|--get-regexp|-l|--list -z -f= --bool --default= --file= --global --includes --int --local --name-only
		--show-origin --show-scope --system --type= --worktree`), readsConfig},
	"remote":       {options.New(0, "-v --verbose"), hasNoOperands},
	"submodule":    {options.New(0), hasNoOperands},
	"notes":        {options.New(0), hasNoOperands},
	"symbolic-ref": {options.New(0, "-q --quiet --short"), func(line options.Line) bool { return len(line.Operands) == 1 }},
	"clean":        {gitCleanOptions, func(line options.Line) bool { return line.Has("-n") }},
	"reflog": {options.New(0, gitDiffOptions, gitRevisionOptions), func(line options.Line) bool {
		return hasNoOperands(line) || line.Operand(0) == "HEAD"
	}},
}

var gitCleanOptions = options.New(0, "-n|--dry-run -dfqxX -e= --exclude= --force --quiet")

func readsConfig(line options.Line) bool {
	first := line.Operand(0)
	if line.Has("--get") || first == "get" || first == "list" {
		return true
	}
	return len(line.Operands) == 1 && strings.Contains(first, ".") && !isPattern(first)
}

func git(c call) effect.Effect {
	own := gitOptions.Parse(c.args)
	worst := understood(c, own)
	if own.Has("-c") {
		worst = effect.Unclear("git -c can make git run any program")
	}
	if len(own.Operands) == 0 {
		return worst
	}
	sub := call{"git " + own.Operands[0], own.Operands[1:]}
	if gitDestroys(own.Operands[0], sub.args) {
		return effect.Destroy(sub.String())
	}
	return gitSubcommand(own.Operands[0], sub).Worse(worst)
}

func gitSubcommand(name string, sub call) effect.Effect {
	if table := gitReaderTables()[name]; table != nil && !strings.Contains(name, " ") {
		return understood(sub, table.Parse(sub.args))
	}
	if len(sub.args) > 0 {
		if table := gitReaderTables()[name+" "+sub.args[0]]; table != nil {
			return understood(sub, table.Parse(sub.args[1:]))
		}
	}
	if lister, known := gitListers[name]; known {
		if line := lister.table.Parse(sub.args); lister.reads(line) {
			return understood(sub, line)
		}
	}
	return effect.Change(shown(sub.name))
}

var (
	gitGroups        = words.NewSet("stash remote worktree submodule notes reflog lfs")
	gitGroupRemovals = words.NewSet("drop clear remove rm prune delete expire deinit")
)

func gitDestroys(sub string, args arguments) bool {
	switch sub {
	case "reset":
		return args.mention("", "hard")
	case "clean":
		line := gitCleanOptions.Parse(args)
		return line.Unknown != "" || !line.Has("-n")
	case "push":
		rewrites := func(ref string) bool { return strings.HasPrefix(ref, "+") || strings.HasPrefix(ref, ":") }
		return args.mention("fd", "force", "force-with-lease", "delete", "mirror", "prune") || slices.ContainsFunc(args, rewrites)
	case "branch", "tag", "update-ref":
		return args.mention("dD", "delete")
	case "checkout", "switch":
		return slices.Contains(args, "--") || slices.Contains(args, ".") || args.mention("f", "force", "discard-changes")
	case "restore":
		return !args.mention("S", "staged") || args.mention("W", "worktree")
	case "rm":
		return !args.mention("", "cached")
	case "gc":
		return args.mention("", "prune")
	case "prune", "filter-branch", "filter-repo":
		return true
	}
	return gitGroups[sub] && gitGroupRemovals.Any(args.words(1))
}
