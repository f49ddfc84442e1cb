package shell

import (
	"path"
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/internal/lang/words"
)

var (
	// Whatever these do besides reading, they do to something other than the content and modes of the project's files.
	actsElsewhere = words.NewSet(`sudo doas su ssh scp sftp ftp mosh nc ncat telnet mail sendmail mutt osascript
		psql mysql mariadb sqlite3 duckdb sqlcmd mongo mongosh redis-cli valkey-cli clickhouse-client cqlsh bq snowsql pg_restore mongorestore createdb dropdb
		kubectl oc helm kops eksctl argocd flux docker docker-compose podman nerdctl vagrant ansible ansible-playbook pulumi cdk sam serverless sls
		aws gcloud gsutil az doctl oci hcloud s3cmd rclone gh glab heroku fly flyctl vercel netlify railway firebase supabase stripe turso
		apt apt-get dpkg dnf yum apk pacman snap brew port choco winget pipx systemctl service launchctl crontab at defaults mount umount
		kill pkill killall reboot shutdown useradd usermod passwd iptables chown chgrp chattr chflags setfacl setfattr`)
	// sendingWords are subcommands and names of tasks.
	sendingWords = words.NewSet("publish unpublish deploy release upload push migrate seed seeds")
	// These run a task or a program that their next words name.
	taskRunners = words.NewSet(`npm pnpm yarn bun npx bunx pnpx make just task rake rails bundle cargo gem twine poetry uv uvx mvn mvnw gradle gradlew dotnet
		python python3 php node deno mix composer wrangler tsx ts-node dotenv cross-env goreleaser sh bash source .`)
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

const typeORMTasks = "migration:run migration:revert schema:* query"

// writesBeyond reports whether a command that is no read is known to write to something other than files.
func writesBeyond(c call) bool {
	args := arguments(c.args)
	first := args.words(3)
	switch {
	case onlyLooks(c):
		return false
	case c.name == "dotnet" && slices.Equal(first, []string{"ef", "database", "update"}):
		return true
	case actsElsewhere[c.name], sends(c.name) && strings.Contains(c.name, "."):
		return true
	case c.name == "curl" || c.name == "wget" || c.name == "http" || c.name == "https" || c.name == "xh":
		return sendsData(c)
	case c.name == "rsync":
		return strings.Contains(lastOperand(args), ":")
	case c.name == "terraform" || c.name == "tofu" || c.name == "terragrunt":
		return len(first) > 0 && !words.NewSet("init plan fmt validate get providers")[first[0]]
	case packageManagers[c.name] && (args.mention("g", "global") && !slices.Contains(first, "run") || slices.Contains(first, "global")):
		return true
	case slices.ContainsFunc(first, func(task string) bool { return isOneOf(task, strings.Fields(databaseTasks[c.name])) }):
		return true
	}
	return sendingWords[c.name] || taskRunners[c.name] && runsSender(c)
}

// runsSender looks at the task or the program that a runner names, and not at the files that this is given.
func runsSender(c call) bool {
	if c.name == "make" || c.name == "just" || c.name == "rake" {
		return slices.ContainsFunc(c.args, func(arg string) bool {
			return !strings.HasPrefix(arg, "-") && !strings.Contains(arg, "=") && sends(arg)
		})
	}
	at := slices.IndexFunc(c.args, func(arg string) bool {
		return !strings.HasPrefix(arg, "-") && !strings.Contains(arg, "=") && !runningWords[arg] && arg != "run-script"
	})
	if at < 0 {
		return false
	}
	next := newCall(c.args[at:])
	takesTask := next.name == "manage.py" || next.name == "artisan" || next.name == "ace" || next.name == "console" || next.name == "db" || next.name == "pages"
	return sends(c.args[at]) || writesBeyond(next) || takesTask && runsSender(next)
}

// onlyLooks recognises the commands of such programs that are no proved reads, but send nothing.
func onlyLooks(c call) bool {
	line := c.String() + " "
	return slices.Equal(c.args, []string{"--version"}) || slices.Equal(c.args, []string{"--help"}) ||
		slices.ContainsFunc([]string{"helm lint ", "helm template ", "gh run watch ", "bash -n ", "sh -n "}, func(start string) bool { return strings.HasPrefix(line, start) })
}

// sends recognises a task or a script such as deploy:prod, db:migrate or scripts/publish.sh.
func sends(name string) bool {
	parts := words.Split(path.Base(name))
	isOnlyAbout := slices.Contains(parts, "test") || slices.Contains(parts, "spec") || slices.Contains(parts, "build") && slices.Contains(parts, "release")
	changesDatabase := databaseWords.Any(parts) && databaseVerbs.Any(parts)
	return !strings.Contains(name, " ") && (sendingWords.Any(parts) || changesDatabase) && !isOnlyAbout
}

func sendsData(c call) bool {
	args := arguments(c.args)
	if c.name == "curl" {
		return args.mention("dFTXK", "data", "data-raw", "data-binary", "data-urlencode", "data-ascii", "form", "form-string", "json", "upload-file", "request", "config")
	}
	return args.mention("", "post-data", "post-file", "method", "body-data", "body-file") || c.name != "wget" && (sendingMethods.Any(args.words(1)) || len(args.words(2)) > 1)
}
