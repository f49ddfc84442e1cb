package discovery_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chronoguard/chronoguard/internal/target/database/discovery"
)

var useNames = map[discovery.Use]string{discovery.Usually: "usually", discovery.InTests: "tests", discovery.OnRequest: "request", discovery.InProduction: "production"}

const djangoTemplate = `"""Settings for a site that's new."""
DATABASES = {
    'default': {
        'ENGINE': 'django.db.backends.sqlite3',
        'NAME': BASE_DIR / 'db.sqlite3',
    }
}
AUTH_PASSWORD_VALIDATORS = [{'NAME': 'django.contrib.auth.password_validation.MinimumLengthValidator'}]
`

func TestEachConventionIsFound(t *testing.T) {
	for name, c := range map[string]struct{ file, text, want string }{
		"a URL":            {".env", "# ours\nexport DATABASE_URL=\"postgresql://app:p%40ss@localhost/shop?schema=public\" # dev", "postgres://app:p%40ss@localhost/shop?schema=public usually"},
		"a faulty line":    {".env", "this is no assignment!\nDB=mysql2://root@127.0.0.1/shop", "mysql://root@127.0.0.1/shop usually"},
		"other variables":  {".env", "NAME=shop\nURL=postgresql+psycopg://localhost/${NAME}\nREDIS=redis://localhost/0", "postgres://localhost/shop usually"},
		"tests":            {".env.test", "DATABASE_URL=postgres://localhost/t", "postgres://localhost/t tests"},
		"production":       {".env", "PROD_URL=postgres://localhost/p", "postgres://localhost/p production"},
		"Laravel":          {".env", "DB_CONNECTION=mysql\nDB_HOST=127.0.0.1\nDB_PORT=3307\nDB_DATABASE=shop\nDB_USERNAME=sail\nDB_PASSWORD='a b'", "mysql://sail:a%20b@127.0.0.1:3307/shop usually"},
		"Laravel's SQLite": {".env", "DB_CONNECTION=sqlite\nDB_PORT=3306\nDB_DATABASE=shop", ""},
		"libpq":            {"api/.env", "PGDATABASE=shop\nPGUSER=app", "postgres://app@/shop usually"},
		"Prisma":           {"apps/web/prisma/schema.prisma", "// url = \"postgres://old/x\"\ndatasource db {\n  url = \"postgresql://localhost/shop\"\n}", "postgres://localhost/shop usually"},
		"Knex": {"knexfile.js", "module.exports = {\n development: {client: 'pg', connection: {host: 'localhost', database: 'shop', user: 'app'}},\n" +
			" production: {client: 'pg', connection: 'postgres://db/live'},\n test: {client: 'pg', connection: {host: process.env.HOST, database: 't'}}}",
			"postgres://app@localhost/shop usually, postgres://db/live production"},
		"Django, set again further down": {"site/settings.py", djangoTemplate +
			"DATABASES = {'default': {'ENGINE':'django.db.backends.postgresql','NAME':'shop','USER':'app','PASSWORD':'a}#b','HOST':'127.0.0.1','PORT':'5433'}}\n",
			"postgres://app:a%7D%23b@127.0.0.1:5433/shop usually"},
		"Django, with several": {"site/settings/dev.py", "DATABASES = {\n  'default': {\n    'TEST': {'NAME': 't'},\n    'ENGINE': 'django.db.backends.postgresql',\n" +
			"    'NAME': 'shop'  # it's ours\n  },\n  \"production\": {\"ENGINE\": \"django.db.backends.mysql\", \"NAME\": \"live\", \"HOST\": \"db\"},\n}\n",
			"postgres:///shop usually, mysql://db/live production"},
		"Django, by a condition": {"site/settings.py", "if DEBUG:\n  DATABASES = {'default': {'ENGINE': 'django.db.backends.postgresql', 'NAME': 'shop'}}\n" +
			"else:\n  DATABASES = {'default': dj_database_url.parse('postgres://db/other')}\n",
			"postgres://db/other usually, postgres:///shop usually"},
		"Django, with a computed host": {"site/settings.py", "DATABASES = {'default': {'ENGINE': 'django.db.backends.postgresql', 'NAME': 'shop', 'HOST': host()}}", ""},
		"Django, with a host that is changed later": {"site/settings.py",
			"DATABASES = {'default': {'ENGINE': 'django.db.backends.postgresql', 'NAME': 'shop'}}\nDATABASES['default']['HOST'] = 'db'\n", ""},
		"Django's SQLite": {"site/settings.py", djangoTemplate, ""},
		"Rails": {"config/database.yml", "default: &default\n  adapter: postgresql\n  pool: <%= ENV.fetch(\"THREADS\") { 5 } %>\n  host: <%= ENV['H'] || 'localhost' %>\n" +
			"development:\n  <<: *default\n  database: shop\ntest:\n  primary:\n    <<: *default\n    database: t\nproduction:\n  <<: *default\n  database: p\n",
			"postgres://localhost/shop usually, postgres://localhost/t tests"},
		"Compose": {"compose.yaml", "services:\n  db:\n    image: postgres:17\n    ports: ['127.0.0.1:${PORT:-5433}:5432']\n    environment: [POSTGRES_PASSWORD=p, POSTGRES_DB=shop]\n" +
			"  m:\n    image: mariadb\n    ports: [{target: 3306, published: 3307}]\n    environment: {MARIADB_ROOT_PASSWORD: 1, MARIADB_DATABASE: shop}\n  hidden:\n    image: postgres\n",
			"postgres://postgres:p@127.0.0.1:5433/shop request, mysql://root:1@127.0.0.1:3307/shop request"},
		"Supabase": {"supabase/config.toml", "[api]\nport = 54321\n[db]\n# its own\nport = 54322\n", "postgres://postgres:postgres@127.0.0.1:54322/postgres request"},
	} {
		for form, text := range map[string]string{"": c.text, ", as Windows saves it": "\ufeff" + strings.ReplaceAll(c.text, "\n", "\r\n")} {
			t.Run(name+form, func(t *testing.T) {
				top := t.TempDir()
				file := filepath.Join(top, c.file)
				if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
					t.Fatal(err)
				}
				if err := os.WriteFile(file, []byte(text), 0o644); err != nil {
					t.Fatal(err)
				}
				var got []string
				for _, found := range discovery.In(top, nil) {
					got = append(got, fmt.Sprint(found.Address, " ", useNames[found.Use]))
				}
				if strings.Join(got, ", ") != c.want {
					t.Errorf("got  %s\nwant %s", strings.Join(got, ", "), c.want)
				}
			})
		}
	}
}
