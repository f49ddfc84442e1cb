package shell

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/chronoguard/chronoguard/internal/lang/effect"
	"github.com/chronoguard/chronoguard/internal/lang/words"
)

// A reason says what a command does beyond the project's files. destroys is for a destructive one, if that differs.
type reason struct{ changes, destroys string }

var (
	toDatabase = reason{"it writes to a database, of which no copy is kept", "it destroys data in a database, of which no copy is kept"}
	toOthers   = reason{changes: "it publishes or deploys, which others may see at once"}
	toWeb      = reason{"it sends a request that may change something on a server", "it asks a server to delete something"}
	toCloud    = reason{"it changes a cloud service or a cluster", "it destroys something in a cloud service or a cluster"}
	toSystem   = reason{"it changes this machine's packages, services or accounts", "it removes or stops a part of this machine's system"}
	toMachine  = reason{changes: "it reaches another machine"}
)

// actsElsewhere has the programs that do whatever they do, besides reading, to something other than the content and modes of the project's files.
var actsElsewhere = sync.OnceValue(func() map[string]reason {
	byProgram := map[string]reason{}
	for names, why := range map[string]reason{
		"sudo doas su":                         {changes: "it runs as another user, who can write where no copy is kept"},
		"ssh scp sftp ftp mosh nc ncat telnet": toMachine,
		"mail sendmail mutt":                   {changes: "it sends an email"},
		"osascript":                            {changes: "it controls other apps"},
		`psql mysql mariadb sqlite3 duckdb sqlcmd mongo mongosh redis-cli valkey-cli clickhouse-client cqlsh bq snowsql pg_restore mongorestore
			createdb dropdb`: toDatabase,
		"docker docker-compose podman podman-compose nerdctl vagrant": {
			"it may change a container's data, or reach beyond this machine", "it removes a container, an image or a volume, of which no copy is kept",
		},
		`kubectl oc helm kops eksctl argocd flux ansible ansible-playbook pulumi cdk sam serverless sls aws gcloud gsutil az doctl oci hcloud
			s3cmd rclone heroku fly flyctl vercel netlify railway firebase supabase stripe turso`: toCloud,
		"gh glab": {"it changes something where the repository is hosted, which others may see at once", "it deletes something where the repository is hosted"},
		`apt apt-get dpkg dnf yum apk pacman snap brew port choco winget pipx systemctl service launchctl crontab at defaults mount umount
			reboot shutdown useradd usermod passwd iptables`: toSystem,
		"chown chgrp chattr chflags setfacl setfattr": {changes: "it changes owners or attributes, which no copy holds"},
	} {
		for name := range strings.FieldsSeq(names) {
			byProgram[name] = why
		}
	}
	return byProgram
})

var (
	// sendingWords are subcommands and names of tasks.
	sendingWords = words.NewSet("publish unpublish deploy release upload push migrate seed seeds")
	// These run a task or a program that their next words name.
	taskRunners = words.NewSet(`npm pnpm yarn bun npx bunx pnpx make just task rake rails bundle cargo gem twine poetry uv uvx mvn mvnw gradle gradlew dotnet
		python python3 php node deno mix composer wrangler tsx ts-node dotenv dotenvx cross-env goreleaser sh bash source .`)
	// databaseVerbs make a task such as db:setup or migration:run one that writes to a database.
	databaseVerbs   = words.NewSet("setup prepare sync load restore import apply up run update upgrade init populate")
	packageManagers = words.NewSet("npm pnpm yarn bun")
	sendingMethods  = words.NewSet("post put patch delete")
)

// databaseTasks has, for the tools of frameworks, the subcommands that write to the project's database.
var databaseTasks = map[string]string{
	"drizzle-kit": "push* migrate", "knex": "migrate:latest migrate:up migrate:down migrate:rollback migrate:unlock seed:run",
	"prisma": "migrate push seed execute", "sequelize": "db:*", "sequelize-cli": "db:*", "kysely": "migrate* seed*",
	"typeorm": typeORMTasks, "typeorm-ts-node-commonjs": typeORMTasks, "typeorm-ts-node-esm": typeORMTasks,
	"mikro-orm": "migration:up migration:down migration:fresh schema:* seeder:run database:*", "node-pg-migrate": "up down redo", "db-migrate": "up down reset",
	"alembic": "upgrade downgrade stamp", "django-admin": "migrate loaddata", "manage.py": "migrate loaddata createsuperuser", "flask": "upgrade downgrade seed",
	"flyway": "migrate baseline repair", "liquibase": "update* changelog-sync", "goose": "up* redo", "dbmate": "up migrate create load",
	"migrate": "up goto force", "atlas": "apply", "sqlx": "run create setup", "diesel": "run setup", "dotnet-ef": "update", "dbt": "run build seed snapshot",
}

// otherFrameworks lose nothing but a database's data by the commands that incidents.go lists.
var otherFrameworks = words.NewSet("rails rake django ace console mix")

const typeORMTasks = "migration:run migration:revert schema:* query"

// whyBeyond says how a command that is no read is known to write to something other than files, or returns "".
func whyBeyond(c call, level effect.Level) string {
	why := reasonOf(c)
	if level == effect.Destroys {
		return cmp.Or(why.destroys, why.changes)
	}
	return why.changes
}

func reasonOf(c call) reason {
	args := arguments(c.args)
	first := args.words(3)
	only := func(applies bool, why reason) reason {
		if applies {
			return why
		}
		return reason{}
	}
	switch {
	case onlyLooks(c), onlyShowsMigrations(c):
		return reason{}
	case c.name == "dotnet" && slices.Equal(first, []string{"ef", "database", "update"}):
		return toDatabase
	case endsProcesses(c):
		return reason{changes: "it ends a process, and nothing shows that the agent has started that"}
	case actsElsewhere()[c.name] != reason{}:
		return actsElsewhere()[c.name]
	case sends(c.name) && (strings.Contains(c.name, ".") || sendingWords[c.name]):
		return reasonOfTask(c.name)
	case c.name == "curl" || c.name == "wget" || c.name == "http" || c.name == "https" || c.name == "xh":
		return only(sendsData(c), toWeb)
	case c.name == "rsync":
		return only(strings.Contains(lastOperand(args), ":"), toMachine)
	case c.name == "terraform" || c.name == "tofu" || c.name == "terragrunt":
		return only(len(first) > 0 && !words.NewSet("init plan fmt validate get providers")[first[0]], toCloud)
	case packageManagers[c.name] && (args.mention("g", "global") && !slices.Contains(first, "run") || slices.Contains(first, "global")):
		return toSystem
	case slices.ContainsFunc(first, func(task string) bool { return isOneOf(task, strings.Fields(databaseTasks[c.name])) }),
		(databaseTasks[c.name] != "" || otherFrameworks[c.name]) && matchesIncident(c):
		return toDatabase
	case taskRunners[c.name]:
		return reasonOfRunner(c)
	}
	return reason{}
}

// reasonOfRunner looks at the task or the program that a runner names, and not at the files that this is given.
func reasonOfRunner(c call) reason {
	isTask := func(arg string) bool { return !strings.HasPrefix(arg, "-") && !strings.Contains(arg, "=") }
	if at := slices.Index(c.args, "--"); loadsVariables[c.name] && at >= 0 && at+1 < len(c.args) {
		return reasonOf(newCall(c.args[at+1:]))
	}
	if c.name == "make" || c.name == "just" || c.name == "rake" {
		if at := slices.IndexFunc(c.args, func(arg string) bool { return isTask(arg) && sends(arg) }); at >= 0 {
			return reasonOfTask(c.args[at])
		}
		return reason{}
	}
	at := slices.IndexFunc(c.args, func(arg string) bool { return isTask(arg) && !runningWords[arg] && arg != "run-script" })
	if at < 0 {
		return reason{}
	}
	next := newCall(c.args[at:])
	switch {
	case sends(c.args[at]):
		return reasonOfTask(c.args[at])
	case reasonOf(next) == reason{} && takesTask[next.name] && !onlyShowsMigrations(next):
		return reasonOfRunner(next)
	}
	return reasonOf(next)
}

var (
	takesTask      = words.NewSet("manage.py artisan ace console db pages")
	loadsVariables = words.NewSet("dotenv dotenvx")
)

// reasonOfTask takes a name that sends something.
func reasonOfTask(name string) reason {
	parts := words.Split(path.Base(name))
	isSeed := slices.Contains(parts, "seed") || slices.Contains(parts, "seeds")
	if isSeed || databaseWords.Any(parts) {
		return toDatabase
	}
	return toOthers
}

// onlyLooks recognises the commands of such programs that are no proved reads, but send nothing.
func onlyLooks(c call) bool {
	line := c.String() + " "
	return slices.Equal(c.args, []string{"--version"}) || slices.Equal(c.args, []string{"--help"}) ||
		slices.ContainsFunc([]string{"helm lint ", "helm template ", "gh run watch ", "bash -n ", "sh -n "}, func(start string) bool { return strings.HasPrefix(line, start) })
}

// onlyShowsMigrations recognises `prisma migrate status` and `manage.py migrate --plan`.
func onlyShowsMigrations(c call) bool {
	tasks := withoutOptions(c.args)
	switch c.name {
	case "manage.py", "django-admin":
		return slices.Contains(tasks, "migrate") && arguments(c.args).mention("", "plan", "check")
	case "prisma":
		return slices.Equal(tasks, []string{"migrate", "status"})
	}
	return false
}

// sends recognises a task or a script such as deploy:prod, db:migrate or scripts/publish.sh.
func sends(name string) bool {
	parts := words.Split(path.Base(name))
	isOnlyAbout := slices.Contains(parts, "test") || slices.Contains(parts, "spec") || slices.Contains(parts, "build") && slices.Contains(parts, "release")
	changesDatabase := databaseWords.Any(parts) && databaseVerbs.Any(parts) || wipesDatabase(name)
	return !strings.Contains(name, " ") && !strings.HasSuffix(name, ":status") && (sendingWords.Any(parts) || changesDatabase) && !isOnlyAbout
}

func sendsData(c call) bool {
	args := arguments(c.args)
	if c.name == "curl" {
		return args.mention("dFTXK", "data", "data-raw", "data-binary", "data-urlencode", "data-ascii", "form", "form-string", "json", "upload-file", "request", "config")
	}
	return args.mention("", "post-data", "post-file", "method", "body-data", "body-file") || c.name != "wget" && (sendingMethods.Any(args.words(1)) || len(args.words(2)) > 1)
}
