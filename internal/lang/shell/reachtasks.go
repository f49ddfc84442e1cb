package shell

import (
	"cmp"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/internal/lang/words"
)

// This file says whether a framework's task goes to the project's usual database. Any tool has many
// ways to choose another, so an option or a variable counts against that unless it is listed here.

var (
	harmlessOptions = words.NewSet(`-- -f -q -s -v -y --all --accept-data-loss --create-only --debug --esm --fake --fake-initial --force --force-reset --if-present
		--no-input --noinput --no-interaction --no-install --once --quiet --run-syncdb --seed --silent --skip-generate --skip-seed --step --trace --verbose --yes`)
	// harmlessWithValue take any value.
	harmlessWithValue = words.NewSet("-n -r --class --import --loader --name --require --specific --to --verbosity")
	// usualValues name the environments and the files in which the project's databases are looked for. Any option may have one.
	usualValues = words.NewSet(`dev development local test testing .env .env.dev .env.development .env.local .env.test alembic.ini
		knexfile.js knexfile.ts knexfile.cjs knexfile.mjs schema.prisma drizzle.config.ts drizzle.config.js data-source.ts data-source.js`)
	// otherPlaces are words that say otherwise, in the name of a task or in what it runs.
	otherPlaces = words.NewSet("prod production prd staging stage qa uat live remote preview mongo mongodb redis ssh heroku doppler vercel railway fly kubectl")
	drops       = words.NewSet("drop reset fresh wipe clean nuke recreate destroy purge setup")

	databaseURL = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("(?:postg|mysql|mariadb)[\\w+]*://[^\\s'\"`]+") })
	// partOfAddress matches the variables in which an address is looked for, and steersTask those that can send a task elsewhere in any way.
	partOfAddress = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(?:DB_|PG)(?:HOST|PORT|USER|USERNAME|PASSWORD|DATABASE|NAME)$`)
	})
	steersTask = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`ENV|SETTINGS|CONF|PROFILE|STAGE|DATABASE|DB|PG|POSTGRES|MYSQL|DSN|URL|HOST|FLYWAY|GOOSE`)
	})
	// isConfig matches the names of the files that say where a task goes.
	isConfig = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)\benv|config|settings|knexfile|database\.yml|\.ini$|\.prisma$|makefile`)
	})
	// shellSetUp matches the lines of a script that run nothing.
	shellSetUp = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)^\s*(?:#|set -|@?echo ).*$`) })
)

func (t *tracer) aimTask(write *DatabaseWrite, c call) {
	write.IsTask = true
	commands, code := t.behindTask(c)
	commands = shellSetUp().ReplaceAllString(commands, "")
	write.Addresses = databaseURL().FindAllString(c.String()+"\n"+commands+"\n"+code, -1)
	typed := append([]string{c.name}, c.args...)
	for _, name := range []string{"NODE_ENV", "RAILS_ENV", "APP_ENV", "MIX_ENV"} {
		if t.variables[name] == nil && os.Getenv(name) != "" {
			typed = append(typed, name+"="+os.Getenv(name))
		}
	}
	for name, assigned := range t.variables {
		if value := strings.Join(assigned, computed); steersTask().MatchString(name) {
			write.Variables = append(write.Variables, name+"="+value)
		}
	}
	slices.Sort(write.Variables)
	said, doubt := wordsOfTask(slices.Concat(typed, write.Variables, strings.Fields(strings.NewReplacer(`"`, "", "'", "").Replace(commands))))
	write.Doubt = cmp.Or(t.otherSetUp(), doubt)
	write.IsForTests = slices.Contains(said, "test") || slices.Contains(said, "testing")
	write.MayDrop = drops.Any(said)
}

// wordsOfTask returns the words that say what a task is. doubt is the first argument that may choose another database, or "".
func wordsOfTask(args []string) (said []string, doubt string) {
	for at := 0; at < len(args); at++ {
		arg := args[at]
		name, value, isJoined := strings.Cut(arg, "=")
		isOption := strings.HasPrefix(arg, "-")
		if isOption && !isJoined && !harmlessOptions[name] && at+1 < len(args) {
			at++
			value = args[at]
			arg += " " + value
		}
		switch {
		case harmlessOptions[name] || harmlessWithValue[name]:
		case strings.Contains(arg, computed) || strings.Contains(arg, "$") && !isJoined:
			return nil, shown(arg)
		case databaseURL().MatchString(arg) || isJoined && (partOfAddress().MatchString(name) || !isOption && !steersTask().MatchString(name)):
		case (isOption || isJoined || strings.Contains(arg, ".env")) && !usualValues[path.Base(cmp.Or(value, arg))], otherPlaces.Any(words.Split(arg)):
			return nil, arg
		default:
			said = append(said, words.Split(arg)...)
		}
	}
	return said, ""
}

// otherSetUp returns what an earlier part of the line has done that may send a task elsewhere, or "".
func (t *tracer) otherSetUp() string {
	if t.hasUnseenVariables {
		return "the variables that the line reads in"
	}
	for _, write := range t.Writes {
		if isConfig().MatchString(path.Base(write.Name)) {
			return "the line's change to " + path.Base(write.Name)
		}
	}
	return ""
}

// behindTask returns the commands that package.json, a Makefile or a script has for a task, and the code of the other files that those name.
func (t *tracer) behindTask(c call) (commands, code string) {
	const maxDepth = 3
	read := func(dir, name string) string {
		return strings.TrimPrefix(textOnDisk(path.Join(dir, name))[0], computed)
	}
	for _, dir := range t.folders() {
		named := append([]string{c.name, "scripts/" + c.name, "bin/" + c.name}, c.args...)
		scripts, makefile := gjson.Get(read(dir, "package.json"), "scripts").Map(), read(dir, "Makefile")+read(dir, "justfile")
		for range maxDepth {
			var found string
			for _, word := range named {
				found += scripts["pre"+word].Str + "\n" + scripts[word].Str + "\n" + scripts["post"+word].Str + "\n" + recipeOf(word, makefile)
				if path.Ext(word) == ".sh" {
					found += read(dir, word)
				} else if runnable[path.Ext(word)] {
					code += read(dir, word)
				}
			}
			commands += found
			named = slices.Compact(slices.Sorted(strings.FieldsSeq(found)))
		}
	}
	return commands, code
}

// recipeOf returns the lines of a Makefile's target.
func recipeOf(name, makefile string) (recipe string) {
	_, rest, isThere := strings.Cut("\n"+makefile, "\n"+name+":")
	if !isThere {
		return ""
	}
	for line := range strings.Lines(rest) {
		if recipe != "" && !strings.HasPrefix(line, "\t") && !strings.HasPrefix(line, " ") {
			break
		}
		recipe += line
	}
	return recipe
}

// readsOtherVariables reports whether a command may set variables that nothing here has seen.
func readsOtherVariables(c call) bool {
	isSource := c.name == "source" || c.name == "."
	name := path.Base(cmp.Or(c.args...))
	return isSource && name != ".env" && name != "activate" && name != "nvm.sh" || c.name == "eval" || c.name == "unset"
}
