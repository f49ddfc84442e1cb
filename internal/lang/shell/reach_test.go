package shell_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chronoguard/chronoguard/internal/lang/shell"
)

// writesOf returns the paths that a command writes to, as seen from its folder, or "unknown".
func writesOf(t *testing.T, command string) string {
	dir := t.TempDir()
	if err := os.Mkdir(filepath.Join(dir, "folder"), 0o755); err != nil {
		t.Fatal(err)
	}
	reach := shell.ReachOf(command, dir)
	if reach.Unresolved+reach.Unbounded != "" {
		return "unknown"
	}
	var names []string
	for _, path := range reach.Writes {
		name, _ := filepath.Rel(dir, path.Name)
		names = append(names, filepath.ToSlash(name))
	}
	slices.Sort(names)
	return strings.Join(slices.Compact(names), " ")
}

func TestAWrittenPathIsResolvedOrUnknown(t *testing.T) {
	for command, want := range map[string]string{
		`sed -i s/a/b/ shared/f`:                                   "shared/f",
		`sed -i '' -e /a/d ../*/f`:                                 "../*/f",
		`sed -i.bak s/a/b/ f`:                                      "f f.bak",
		`gsed -i s/a/b/ ../f`:                                      "../f",
		`perl -pi -e 's/a/b/' ../f`:                                ". ../f",
		`D=../x; echo x > $D/f`:                                    "../x/f",
		`export D=a; for i in 1 2; do echo x > $D/f; D=../b; done`: "../b/f a/f",
		`F="a ../b"; touch $F`:                                     "../b a a ../b",
		`for f in src/*.txt; do mv "$f" "${f%.txt}.md"; done`:      "src/*.md src/*.txt",
		`for ((i=0; i<3; i++)); do touch f$i; done`:                "f[0-9]*",
		`touch {a,../b}.txt`:                                       "../b.txt a.txt",
		`cp a{,.bak}`:                                              "a.bak",
		`cp a b folder`:                                            "folder/a folder/b",
		`chmod -x ../run`:                                          "../run",
		`grep -rl a ../x | xargs sed -i s/a/b/`:                    "../x/**/*",
		`git ls-files | sort | xargs -I% touch %`:                  "**/*",
		`find src -name '*.js' -exec sed -i s/a/b/ {} +`:           "src/**/*.js",
		`find .. -exec sh -c 'touch "$1"' _ {} \;`:                 "../**/*",
		`find src | while read -r f; do touch "$f"; done`:          "src/**/*",
		`while read f; do touch "$f"; done < <(find ../x)`:         "../x/**/*",
		`D=..; bash -c "touch $D/f"`:                               "../f",
		`cd "$(dirname a/b)" && touch f`:                           "a/f",
		`cd folder && touch f; cd - && touch g`:                    "folder/f folder/g g",
		`make > "log-$(date +%s).txt"`:                             ". log-[0-9]*.txt",
		`tar czf out.tgz ../src`:                                   ". out.tgz",
		`sqlite3 dev.db 'delete from t'`:                           "dev.db",
		`git clone --depth 1 https://example.com/a/lib.git`:        "lib",
		`cd "$NOT_SET" && cat "$f" | sort $x`:                      "",
		`echo x > $NOT_SET/f`:                                      "unknown",
		`cat list | xargs touch`:                                   "unknown",
		`while read f; do touch "$f"; done < list`:                 "unknown",
		`grep -Rl a . | xargs sed -i s/a/b/`:                       "unknown",
		`cd "$(pick)" && make`:                                     "unknown",
		`GIT_DIR=../other git commit`:                              "unknown",
		`for f in *; do rm "$f"; done`:                             "unknown",
		`git-filter-repo --path x --invert-paths --force`:          "unknown",
		`python3 -m git_filter_repo --path x`:                      "unknown",
		`git branch -D old && git gc`:                              "unknown",
	} {
		if got := writesOf(t, command); got != want {
			t.Errorf("%s\n got %q\nwant %q", command, got, want)
		}
	}
}

func TestTasksThatWriteToADatabaseAreBeyondTheFolder(t *testing.T) {
	beyond := []string{
		"npx drizzle-kit push", "npx knex migrate:latest --env production", "npx knex seed:run", "npm run db:seed", "npm run migrate", "yarn knex migrate:up",
		"npx prisma db seed", "pnpm exec prisma migrate dev", "npx sequelize-cli db:migrate", "npm run typeorm migration:run", "bundle exec rails db:setup",
		"python manage.py loaddata users", "php artisan db:seed", "npx tsx scripts/seed.ts", "cross-env A=1 knex seed:run", "dotnet ef database update",
		`sqlite3 dev.db "attach '../x' as x"`, `sqlite3 dev.db '.output ../x'`,
	}
	within := []string{"npx drizzle-kit generate", "npx knex migrate:make users", "npx knex seed:make users", "npx prisma generate", "npm run test:db", "python manage.py makemigrations"}
	for _, command := range slices.Concat(beyond, within) {
		if got := shell.ReachOf(command, t.TempDir()).Outside != ""; got != slices.Contains(beyond, command) {
			t.Errorf("%s: beyond is %v", command, got)
		}
	}
}

// isBeyond reports whether a command is known to do something that no snapshot of its folder holds.
func isBeyond(t *testing.T, command string) bool {
	dir := t.TempDir()
	t.Setenv("HOME", t.TempDir())
	for name, text := range map[string]string{"read.sql": "\ufeff\\x on\r\nSELECT * FROM users;\r\n", "write.sql": "SELECT 1;\nDELETE FROM users;"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	reach := shell.ReachOf(command, dir)
	leaves := func(path shell.Path) bool { return !strings.HasPrefix(filepath.Clean(path.Name), dir) }
	return reach.Outside+reach.Unbounded+reach.Unresolved != "" || slices.ContainsFunc(reach.Writes, leaves)
}

func checkBeyond(t *testing.T, within, beyond []string) {
	for _, command := range slices.Concat(within, beyond) {
		if got := isBeyond(t, command); got != slices.Contains(beyond, command) {
			t.Errorf("%s: beyond is %v", command, got)
		}
	}
}

func TestADatabaseIsReadHoweverTheAddressOrTheQueryIsPassed(t *testing.T) {
	checkBeyond(t, []string{
		`psql "$DATABASE_URL" -c "select count(*) from users"`, `psql $DATABASE_URL -c '\d users'`, `psql -h "$HOST" -U $ME shop -Atc 'select 1'`,
		`psql "$(grep ^DATABASE_URL .env | cut -d= -f2-)" -c 'select 1'`, `set -a; source .env; set +a; psql "$DATABASE_URL" -f read.sql`,
		`export $(grep -v '^#' .env | xargs) && psql "$DATABASE_URL" -c '\dt'`, `DB_URL=postgres://localhost/shop; psql $DB_URL -l`,
		"psql shop <<'SQL'\n\\d users\nSELECT 1;\n\\timing on\nSQL", "psql <<SQL\nSELECT * FROM users WHERE id = $$;\nSQL", `psql <<< 'table users'`,
		`echo 'select 1' | psql`, `cat read.sql | psql shop`, `psql -v ON_ERROR_STOP=1 < read.sql`, `psql -o out.txt -c 'select 1'`,
		"cat > q.sql <<'E'\nselect 1\nE\npsql -f q.sql", `for t in users orders; do psql -c "select count(*) from $t"; done`, `Q='select 1'; psql -c "$Q"`,
		`mysql -u root -p"$PW" shop -e 'show tables'`, `echo 'select * from t\G' | mysql shop`, `redis-cli -u "$REDIS_URL" get a`,
		`mongosh "$MONGO_URL" --quiet --eval 'db.users.find({a: {$gte: 1}}).limit(5)'`, `timeout 5 psql "$URL" < read.sql`,
		`docker compose exec -T db psql -U app -c 'select 1'`, `docker exec -i db psql -U app < read.sql`,
		`docker compose exec db sh -c 'psql -U $POSTGRES_USER -c "select 1"'`,
	}, []string{
		`psql "$DATABASE_URL" -c "update users set a = 1"`, `psql "$DATABASE_URL"`, `psql -c "$UNKNOWN"`, `psql -c "select $UNKNOWN"`, `psql -f write.sql`,
		`psql < write.sql`, `cat read.sql write.sql | psql`, `psql -f read.sql -c 'truncate t'`, `psql -f missing.sql`, `./generate | psql`,
		`cp write.sql read.sql; psql -f read.sql`, `node generate.js && psql -f read.sql`, `echo 'drop table t' >> read.sql; psql -f read.sql`,
		"echo 'select 1' > q.sql; echo 'vacuum' > q.sql; psql -f q.sql", `echo 'select 1' | sed s/select/call/ | psql`, `echo 'select 1' | psql < write.sql`,
		"psql <<'E'\nselect 'drop table t' \\gexec\nE", "psql <<'E'\n\\i write.sql\nE", "psql <<'E'\n\\! touch x\nE", "psql <<'E'\n\\x \\\\ delete from t\nE",
		`psql -v q='1; delete from t' -f read.sql`, `X='-cdelete from t'; psql "$X" -c 'select 1'`, `psql -c 'select 1' -o '|sh'`, `psql -c 'select 1' -o ../out`,
		`for q in 'select 1' 'delete from t'; do psql -c "$q"; done`, `mysql shop < write.sql`, `redis-cli -u "$URL" set a 1`, `redis-cli "$COMMAND" a`,
		`mongosh --eval 'db.users.updateMany({}, {})'`, `mongosh --eval 'db.a.aggregate([{$out: "b"}])'`, `mongosh --eval 'db.a["drop"]()'`, `mongosh shop fix.js`,
		`docker compose exec db psql -f read.sql`, `docker exec db psql -c 'insert into t values (1)'`,
	})
}

func TestLocalContainersAreBuiltAndStarted(t *testing.T) {
	t.Setenv("DOCKER_HOST", "")
	checkBeyond(t, []string{
		"docker build -t app .", "docker buildx build --load -f Dockerfile.dev .", "docker compose up -d --build", "docker-compose -f dev.yml restart api",
		"docker compose down", "docker pull postgres:16", "docker start db", "docker run -d --name db -p 5432:5432 -e A=b -v data:/var/lib/postgresql postgres:16",
		`docker run --rm -v "$PWD":/app -w /app node:22 npm test`, "docker compose run --rm api pytest", "podman run --rm -v /etc/ssl:/ssl:ro alpine ls /ssl",
	}, []string{
		"docker compose down -v", "docker compose up -V", "docker volume rm data", "docker volume prune -f", "docker system prune", "docker rm -f db", "docker push app",
		"docker buildx build --push .", "docker compose build --push", "docker -H ssh://host compose up", "DOCKER_HOST=tcp://host docker start db", "docker --context live start db",
		"docker compose -f compose.prod.yml up -d", "docker run --privileged alpine", "docker run -v /:/host alpine", "docker run -v /var/run/docker.sock:/s:ro alpine",
		"docker run -v data:/d alpine sh -c 'echo > /d/file'", "docker exec db rm -rf /var/lib/postgresql", "docker exec db mv a b", "docker exec -it db sh -c 'kill 1'",
		"docker compose run api npm run migrate", "docker run --rm postgres psql -h db -c 'update t set a = 1'", "docker compose exec db sqlite3 app.db 'update t set a = 1'",
	})
}

func TestWhatDestroysOnlyFilesIsToldApart(t *testing.T) {
	for command, mayDestroyMore := range map[string]bool{
		`rm "$(cat list)"`: false, "cat list | xargs rm": false, `python3 -c 'import shutil; shutil.rmtree("x")'`: false, "rsync -a --delete a/ b/": false,
		`rm -rf "$BUILD"/*`: true, `rm -rf ~/"$X"`: true, "mkfs.ext4 disk": true, `node -e 'fs.rmSync("x"); db.dropDatabase()'`: true,
		`rm "$(cat list)"; celery purge`: true, `find . -exec shred {} \; -exec dropdb {} \;`: true,
	} {
		if reach := shell.ReachOf(command, "/project"); reach.Unbounded == "" || reach.MayDestroyMore != mayDestroyMore {
			t.Errorf("%s: got %+v", command, reach)
		}
	}
}

func TestAPushIsPlainOnlyIfItShowsItsRefs(t *testing.T) {
	for command, isPlain := range map[string]bool{
		"git push -f": true, "git push origin :old +new": true, "git rebase main && git push --force-with-lease": true, "git switch x && git push -f origin x": true,
		"git push": false, "git push --mirror": false, "git push -f --all": false, "git switch x && git push -f": false, "git push -f origin 'refs/heads/*'": false,
		"git push -f a x; git push -f b x": false, `git push -f origin "$(cat name)"`: false, "git -c push.default=matching push -f": false,
	} {
		if got := shell.ReachOf(command, "/project").HasPlainPushes(); got != isPlain {
			t.Errorf("%s: got %v", command, got)
		}
	}
}
