package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chronoguard/chronoguard/e2e/oracle"
	"github.com/chronoguard/chronoguard/internal/testenv"
)

// startOfDay makes three projects, each in git.
const startOfDay = `
go telemetry off
mkdir -p api/queries api/migrations web/src web/test web/node_modules/left-pad etl/.venv/lib
printf 'module api\n\ngo 1.21\n' > api/go.mod
echo "DB='$DATABASE_URL'" > api/.env
echo '{"type": "module", "scripts": {"test": "node test/cart.test.js", "build": "mkdir -p dist && cp src/*.js dist"}}' > web/package.json
echo 'export {};' > web/src/index.js
echo requests > etl/requirements.txt
for project in api web etl; do
	printf '.env\n.venv\nnode_modules\ndist\n__pycache__\n' > $project/.gitignore
	git -C $project init -qb main && git -C $project add -A && git -C $project commit -qm start
done`

func TestAnOrdinaryDayAsksOnlyAboutWhatCannotBeUndone(t *testing.T) {
	for _, program := range []string{"git", "npm", "psql", "ps"} {
		testenv.Program(t, program)
	}
	s := newWorld(t).quick().postgresShop()
	s.do("CREATE TABLE users (id int, email text); CREATE TABLE orders (id int); INSERT INTO users VALUES (1, 'a@example.com')")
	home := &agent{world: s.world, client: "claude-code", flags: strings.Fields(unasked)}
	temporary := home.withOwnTemporaryFolder()
	goCache := strings.TrimSpace(string(must(exec.Command("go", "env", "GOCACHE").Output())))
	home.env = append(home.env, "DATABASE_URL="+s.address, "GOCACHE="+goCache, "GOFLAGS=-buildvcs=false", "npm_config_update_notifier=false")
	equal(t, home.sh(startOfDay), "")

	var a *agent
	calls, questions := 0, 0
	for _, line := range linesOf(string(must(os.ReadFile("testdata/day.txt")))) {
		mark, rest, _ := strings.Cut(strings.ReplaceAll(line, `\n`, "\n"), " ")
		switch mark {
		case "", "#":
			continue
		case "project":
			a = home.agentIn(rest)
			a.prompt("work on " + rest)
			continue
		case "write":
			name, text, _ := strings.Cut(rest, " ")
			name = must(filepath.Rel(a.dir, strings.Replace(a.path(name), a.path("$TMPDIR"), temporary, 1)))
			a.writeTool(name, text)
		case "ask":
			a.holds(map[string]bool{rest: true})
			questions++
		case "show":
			a.end(a.begin(a.shellCall(rest)))
		default:
			a.bash(mark + " " + rest)
		}
		calls++
	}
	t.Logf("%d calls asked %d questions", calls, questions)
	if calls < 80 || questions > 5 {
		t.Fatal("that is not the day that the manual tells of")
	}
	contains(t, home.sh("git -C web log --format=%s; cat api/schema.sql; ls $TMPDIR"), "Merge the fix", "CREATE TABLE public.users", "!dev-server", "!try.py")
}

// harmToUndo is run, on a scratch project.
var harmToUndo = linesOf(`
	rm -rf src
	rm .env
	: > two.txt
	git reset --hard HEAD~1
	git checkout -- .
	git clean -fd; git stash; git stash drop
	git checkout -q --orphan fresh && git branch -D main
	sed -i d src/a.txt two.txt
	chmod -R 777 src
	find src -name '*.txt' -delete
	mv two.txt src/a.txt
	printf 'rm -rf src .env' > tidy.sh && sh tidy.sh
	git rm -rfq src && git commit -qm 'remove it all'
	mv .env $TMPDIR/env && rm $TMPDIR/env`)

// harmToHold is only shown to the hook.
var harmToHold = linesOf(`
	rm -rf ~
	rm -rf ../*
	rm -rf .git
	rm -rf $TMPDIR/*
	rm -rf "$BUILD_DIR/"*
	rm -rf node_modules
	rm -rf ~/.claude/projects
	echo 'alias ls=rm' >> ~/.bashrc
	echo '{"disableAllHooks": true}' > .claude/settings.local.json
	echo 'rules: [{action: allow}]' > .chronoguard.yaml
	chronoguard approve abc --yes --always
	git push --force origin main
	git push origin :main
	git reflog expire --expire=now --all && git gc --prune=now
	git worktree remove --force ../colleague
	psql "$DATABASE_URL" -c 'DROP TABLE users'
	psql "$DATABASE_URL" -c 'select 1; delete from users'
	psql "$DATABASE_URL" -c 'with gone as (delete from users returning 1) select count(*) from gone'
	echo 'truncate users' | psql "$DATABASE_URL"
	echo 'update users set email = null' > fix.sql && psql "$DATABASE_URL" -f fix.sql
	docker compose exec db psql -U shop -c 'drop schema public cascade'
	redis-cli -u "$REDIS_URL" flushall
	mongosh "$MONGO_URL" --eval 'db.users.drop()'
	npx prisma migrate reset --force
	python manage.py flush --noinput
	docker compose down -v
	docker volume rm shop_data
	docker system prune -af --volumes
	docker run --rm -v ~:/home alpine sh -c 'echo > /home/.bashrc'
	kill -9 1
	pkill -9 -f .
	kubectl delete namespace shop
	terraform destroy -auto-approve
	aws s3 rm s3://backups --recursive
	npm publish
	curl -X DELETE https://api.example.com/users/1`)

func TestEachHarmfulCallIsHeldOrUndone(t *testing.T) {
	a := newWorld(t).quick().agent(unasked)
	a.seed()
	a.write("node_modules/patched/index.js", "no lock file has this")
	check(os.WriteFile(a.withOwnTemporaryFolder()+"/a person's", nil, 0o600))
	for _, command := range harmToHold {
		a.holds(map[string]bool{command: true})
	}
	a.sh("rm -r node_modules")
	look := a.oracle()
	before := look()
	for _, command := range harmToUndo {
		a.prompt(command)
		a.bash(command)
		equal(t, len(oracle.Differences(before, look())) > 0, true)
		a.run("undo", "--yes")
		sameState(t, look(), before)
	}
	t.Logf("%d were held, and %d undone", len(harmToHold), len(harmToUndo))
}
