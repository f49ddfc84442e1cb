package discovery

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
)

// This file finds the addresses that the configs of frameworks spell out. Those that they take from a variable are found there.

// toolConfigs are those of Prisma, Knex, Drizzle, TypeORM, Sequelize, Alembic and Spring.
var toolConfigs = strings.Fields(`prisma/schema.prisma prisma.config.ts knexfile.js knexfile.ts knexfile.cjs knexfile.mjs drizzle.config.ts drizzle.config.js
	drizzle.config.json ormconfig.json config/config.json alembic.ini src/main/resources/application.properties`)

var (
	comment     = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)^\s*(?://|#|;).*$`) })
	environment = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`\b(development|test|staging|production)['"]?\s*:\s*\{`)
	})
	spelledURL = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("(?:postg|mysql|mariadb)[\\w+]*://[^\\s'\"`]+") })
	// setting has a key, and its value if that is a plain text or a number.
	setting = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?im)\b(engine|client|dialect|type|host|port|user|username|password|database|name)['"]?\s*:\s*(?:(?:'([^']*)'|"([^"]*)"|(\d+))\s*(?:[,}]|$)|())`)
	})
)

func (f folder) inToolConfigs() (all []Found) {
	for _, file := range toolConfigs {
		text := f.read(file)
		if text == "" {
			continue
		}
		text = comment().ReplaceAllString(text, "")
		names := environment().FindAllStringSubmatch(text, -1)
		for i, section := range environment().Split(text, -1) {
			use := Usually
			if i > 0 {
				use = useOf(names[i-1][1])
			}
			for _, address := range urlsIn(section) {
				all = append(all, f.found(address, file, use))
			}
			if address := addressInParts(section); address != "" {
				all = append(all, f.found(address, file, use))
			}
		}
	}
	return all
}

func urlsIn(code string) (addresses []string) {
	for _, text := range spelledURL().FindAllString(code, -1) {
		if address := Normal(text); address != "" {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

// addressInParts returns the address that the code's settings add up to, or "".
func addressInParts(code string) string {
	values, isComputed := map[string]string{}, map[string]bool{}
	for _, at := range setting().FindAllStringSubmatchIndex(code, -1) {
		key := strings.ToLower(code[at[2]:at[3]])
		if _, isSeen := values[key]; !isSeen {
			values[key] = string(setting().ExpandString(nil, "$2$3$4", code, at))
			isComputed[key] = at[10] >= 0
		}
	}
	if isComputed["host"] || isComputed["port"] {
		return ""
	}
	return partsOf(values).address()
}

func partsOf(values map[string]string) parts {
	return parts{
		engine: cmp.Or(values["engine"], values["client"], values["dialect"], values["adapter"], values["type"]),
		host:   cmp.Or(values["host"], values["socket"]), port: values["port"], user: cmp.Or(values["user"], values["username"]),
		password: values["password"], name: cmp.Or(values["database"], values["name"]),
	}
}

var (
	rubyCode = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?s)<%.*?%>`) })
	// rubyVariable matches ENV["A"], ENV.fetch("A", "b"), ENV.fetch("A") { "b" } and ENV["A"] || "b".
	rubyVariable = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^<%=\s*ENV(?:\[|\.fetch\()['"](\w+)['"][\])]?\s*(?:(?:,|\{|\|\|)\s*['"]?([\w./:@-]*)['"]?\s*[)}]?)?\s*-?%>$`)
	})
)

// computedByRuby stands for the value of any other code.
const computedByRuby = "computed-by-ruby"

func (f folder) inRailsConfig() (all []Found) {
	const file = "config/database.yml"
	if f.read(file) == "" {
		return nil
	}
	text := rubyCode().ReplaceAllStringFunc(f.read(file), func(code string) string {
		if found := rubyVariable().FindStringSubmatch(code); found != nil {
			return cmp.Or(f.usual[found[1]].value, found[2])
		}
		if strings.HasPrefix(code, "<%=") {
			return computedByRuby
		}
		return ""
	})
	var environments map[string]map[string]yaml.Node
	_ = yaml.Unmarshal([]byte(text), &environments) // it keeps what it could read
	for _, name := range []string{"development", "test"} {
		for _, values := range railsDatabases(environments[name]) {
			p := partsOf(values)
			address := cmp.Or(Normal(values["url"]), p.address())
			isComputed := strings.Contains(p.host+p.port+p.name, computedByRuby)
			if address != "" && !isComputed {
				all = append(all, f.found(address, file, useOf(name)))
			}
		}
	}
	return all
}

// railsDatabases returns the settings of an environment's one database, or of each of its several.
func railsDatabases(section map[string]yaml.Node) (all []map[string]string) {
	own := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(section)) {
		node := section[key]
		var inner map[string]yaml.Node
		if node.Kind == yaml.ScalarNode {
			own[key] = node.Value
		} else if node.Decode(&inner) == nil {
			all = append(all, railsDatabases(inner)...)
		}
	}
	return append(all, own)
}

var supabasePort = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)^\[db\]\n(?:[^\[\n].*\n|\n)*?port\s*=\s*(\d+)`) })

func (f folder) inSupabaseConfig() []Found {
	const file = "supabase/config.toml"
	if f.read(file) == "" {
		return nil
	}
	found := supabasePort().FindStringSubmatch(f.read(file))
	if found == nil {
		return nil
	}
	return []Found{f.found(parts{"postgres", "127.0.0.1", found[1], "postgres", "postgres", "postgres"}.address(), file, OnRequest)}
}
