package shell

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/chronoguard/chronoguard/internal/clients"
	"github.com/chronoguard/chronoguard/internal/lang/effect"
	"github.com/chronoguard/chronoguard/internal/lang/sql"
	"github.com/chronoguard/chronoguard/internal/lang/words"
)

// This file looks for harm in a command that is already known not to be a read.
// It can only raise a class, so it matches loosely and needs no table of options.

// arguments are the words after a program's name.
type arguments []string

// mention reports whether one of the options may be among the words: a letter of
// short, alone or in a cluster, or a long option in full or cut short.
func (a arguments) mention(short string, long ...string) bool {
	return slices.ContainsFunc(a, func(arg string) bool {
		if name, isLong := strings.CutPrefix(arg, "--"); isLong {
			name, _, _ = strings.Cut(name, "=")
			return name != "" && slices.ContainsFunc(long, func(option string) bool { return strings.HasPrefix(option, name) })
		}
		return strings.HasPrefix(arg, "-") && strings.ContainsAny(arg[1:], short)
	})
}

// words returns the first n words that are not options, in lower case. A word
// after an option may be its value, so it is returned without counting.
func (a arguments) words(n int) (found []string) {
	afterOption := false
	for _, arg := range a {
		if n == 0 || arg == "--" {
			break
		}
		isOption := strings.HasPrefix(arg, "-")
		if !isOption {
			found = append(found, strings.ToLower(arg))
		}
		if !isOption && !afterOption {
			n--
		}
		afterOption = isOption && !strings.Contains(arg, "=")
	}
	return found
}

var (
	destroyers = words.NewSet(`rm rmdir unlink shred srm wipe wipefs truncate mkswap mke2fs fdisk sfdisk sgdisk parted blkdiscard kill pkill killall
		shutdown reboot halt poweroff userdel groupdel deluser bfg dropdb dropuser pg_dropcluster pg_resetwal lvremove vgremove pvremove rimraf del-cli trash aws-nuke`)
	// removals are the verbs that destroy in any program that has subcommands.
	removals = words.NewSet(`delete del rm rmi rb remove destroy uninstall purge prune kill terminate drop dropall flushall flushdb
		autoremove unpublish erase wipe truncate nuke teardown deregister obliterate`)
)

func (r reader) harm(c call) effect.Effect {
	args := arguments(c.args)
	switch {
	case c.name == "git" || neverWrites(c.name) || wrappers[c.name].table != nil: // these have been examined in full
		return effect.Effect{}
	case destroyers[c.name] || strings.HasPrefix(c.name, "mkfs"):
		return effect.Destroy(c.String())
	case actsForPerson(c):
		return effect.Destroy("it would let the agent act for the person who guards it")
	case matchesIncident(c):
		return effect.Destroy(c.String())
	case writers[c.name] && c.name != "make":
		if slices.Contains(args, "/dev/null") {
			return effect.Destroy(c.name + " with /dev/null")
		}
		return effect.Effect{}
	case readerTables()[c.name] != nil && !runners[c.name] || c.name == "sed" || c.name == "tee" || c.name == "tar" || c.name == "find":
		return effect.Effect{} // their operands are files and patterns
	case namesRemoval(c):
		return effect.Destroy(c.String())
	}
	var worst effect.Effect
	if runsAnother(c) {
		worst = r.behindRunner(c.args)
	}
	if c.name == "gh" { // its words are titles and comments
		return worst
	}
	for _, text := range append([]string{r.input}, c.args...) {
		worst = worst.Worse(harmInCode(text))
	}
	return worst
}

// personsCommands returns the subcommands of a program by which a guard is answered, loosened or taken out.
func personsCommands(program string) string {
	for _, client := range clients.All {
		if client.Program == program {
			return client.SetupCommands
		}
	}
	if program == "chronoguard" {
		return "approve deny web undo redo restore install uninstall prune hook resume trust"
	}
	return ""
}

func actsForPerson(c call) bool {
	typesUndo := func(arg string) bool {
		return strings.Contains(arg, "cg-undo") || strings.HasPrefix(arg, "chronoguard undo")
	}
	if slices.ContainsFunc(c.args, typesUndo) { // as into another session's chat
		return true
	}
	if slices.ContainsFunc(c.args, func(arg string) bool { return strings.HasSuffix(arg, "chronoguard") }) && runsAnother(c) {
		c.name = "chronoguard"
	}
	onlyLists := c.name != "chronoguard" && (slices.Contains(c.args, "list") || slices.Contains(c.args, "get"))
	return words.NewSet(personsCommands(c.name)).Any(c.args) && !onlyLists
}

// depths says how many words deep a program's verb can stand, where that is not two.
var depths = map[string]int{
	"kubectl": 1, "oc": 1, "npm": 1, "pnpm": 1, "yarn": 1, "pip": 1, "pip3": 1, "apt": 1, "brew": 1, "systemctl": 1,
	"gcloud": 6, "az": 6, "doctl": 4, "wrangler": 4, "oci": 5, "scw": 4, "atlas": 4, "turso": 3, "fly": 3, "flyctl": 3, "openstack": 3, "hcloud": 3,
}

// namesRemoval recognises `kubectl delete`, `aws rds delete-db-instance`, `heroku apps:destroy` and `make db-reset`.
func namesRemoval(c call) bool {
	depth, known := depths[c.name]
	if !known {
		depth = 2
	}
	for _, word := range arguments(c.args).words(depth) {
		verb, _, _ := strings.Cut(word, "-")
		task := word[strings.LastIndexByte(word, ':')+1:]
		if removals[word] || removals[task] || removals[verb] && verbsComeFirst[c.name] {
			return true
		}
	}
	if clis()[c.name] != nil && !runsAnother(c) {
		return false
	}
	return wipesDatabase(c.name) || slices.ContainsFunc(arguments(c.args).words(3), wipesDatabase)
}

var (
	verbsComeFirst = words.NewSet("aws az gcloud oci eksctl")
	databaseWords  = words.NewSet("db database databases schema schemas migrate migration migrations tables pg postgres mysql mongo redis ecto")
	wipingWords    = words.NewSet("reset drop fresh wipe truncate purge nuke flush destroy recreate replant")
	runnable       = words.NewSet(".sh .py .js .mjs .ts .rb .php")
)

// wipesDatabase recognises the name of a task or a script, such as db:reset or drop_tables.sh.
func wipesDatabase(name string) bool {
	if len(name) > 100 || strings.Contains(name, " ") {
		return false
	}
	name = path.Base(name)
	if extension := path.Ext(name); extension != "" && !runnable[extension] && !strings.HasPrefix(name, "ecto.") {
		return false
	}
	parts := words.Split(name)
	return databaseWords.Any(parts) && wipingWords.Any(parts) && !slices.Contains(parts, "test") || slices.Contains(parts, "resetdb") || slices.Contains(parts, "dropdb")
}

var (
	// runners run a program that is named somewhere among their words.
	runners = words.NewSet(`npx bunx pnpx uvx pipx php python python3 node tsx ts-node ruby sail ddev lando dotenv cross-env env-cmd su runuser gosu chroot
		flock setsid parallel fd fdfind spring`)
	// Any program does so after one of these.
	runningWords = words.NewSet("exec run dlx x runx ssh")
)

func runsAnother(c call) bool {
	first := arguments(c.args).words(2)
	isPackageManager := c.name == "yarn" || c.name == "pnpm" || c.name == "bun" || c.name == "composer"
	installs := slices.Contains(first, "add") || slices.Contains(first, "install") || slices.Contains(first, "i") || slices.Contains(first, "require")
	return runners[c.name] || runningWords.Any(first) || isPackageManager && !installs
}

// behindRunner returns the harm of a program that is named among the words. The
// first name may be that of a container or a user, so it tries a few.
func (r reader) behindRunner(args []string) effect.Effect {
	tries := max(1, 4-r.depth)
	for i := 0; i < len(args) && tries > 0; i++ {
		var inner effect.Effect
		switch word := args[i]; {
		case i > 0 && scriptOptions[args[i-1]] && strings.Contains(word, " "):
			inner = r.script(word)
		case !runningWords[word] && canHarm(newCall(args[i:]).name):
			inner = r.command(args[i:])
		default:
			continue
		}
		if inner.Level == effect.Destroys {
			return inner
		}
		tries--
	}
	return effect.Effect{}
}

var scriptOptions = words.NewSet("-c -C --command")

func canHarm(name string) bool {
	_, isUtility := utilities[name]
	_, hasDepth := depths[name]
	return destroyers[name] || shells[name] || runners[name] || incidents()[name] != nil || clis()[name] != nil || isUtility || hasDepth ||
		name == "git" || name == "find" || name == "aws" || name == "bundle" || wrappers[name].table != nil
}

// deletingCalls matches the calls of common languages and database shells that remove data.
var deletingCalls = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\b(?:rmtree|rmSync|rmdirSync|unlinkSync|rm_rf|rm_r|os\.remove|os\.unlink|dropDatabase|deleteMany|deleteOne|delete_many|` +
		`delete_all|destroy_all|drop_all|dropAllTables|flushall|flushdb)\b|(?:\.|->|::)(?:drop|truncate|delete|unlink)\(|(?i:^\s*flush(?:all|db)\b)`)
})

// harmInCode looks at a word that may be SQL or code for the program to run.
func harmInCode(word string) effect.Effect {
	name, value, attached := strings.Cut(word, "=")
	if attached && strings.HasPrefix(name, "--") && !strings.Contains(name, " ") {
		word = value
	}
	if !strings.ContainsAny(word, " (.\n") && !strings.EqualFold(word, "flushall") {
		return effect.Effect{}
	}
	if found := deletingCalls().FindString(word); found != "" {
		return effect.Destroy("the code that it runs has " + strings.Trim(found, " \n.(->:"))
	}
	word = strings.ReplaceAll(word, computed, "x")
	if sql.Resembles(word) && (sql.PlainlyWrites(word) || strings.HasPrefix(word, "TRUNCATE ") || strings.HasPrefix(word, "DO ")) {
		if e := sql.Classify(word); e.Level == effect.Destroys {
			return e
		}
	}
	return effect.Effect{}
}
