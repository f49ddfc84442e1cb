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
