package database

import (
	"cmp"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/chronoguard/chronoguard/internal/sys/files"
)

func (all Drivers) addressPattern() *regexp.Regexp {
	var schemes []string
	for _, driver := range all {
		schemes = append(schemes, driver.Schemes...)
	}
	return regexp.MustCompile(`(?i)\b(?:` + strings.Join(schemes, "|") + `)://[^\s"']+`)
}

// addressVariables are where servers look, the most specific first.
var addressVariables = strings.Fields("DSN POSTGRES_CONNECTION_STRING DATABASE_URI DATABASE_URL POSTGRES_URL")

// Find returns the addresses that a server is given by its command line, or else by
// a config file that this names, or else by its environment or the file dotEnv.
func (all Drivers) Find(command, env []string, dotEnv string) (found []string) {
	pattern := all.addressPattern()
	add := func(text string) {
		for _, address := range pattern.FindAllString(text, -1) {
			isNew := !slices.ContainsFunc(found, func(other string) bool { return all.SameDatabase(address, other) })
			if isNew && all.Identity(address) != "" {
				found = append(found, address)
			}
		}
	}
	variables := variablesOf(env, dotEnv)
	for _, word := range command {
		switch _, value, _ := strings.Cut(word, "="); filepath.Ext(word) {
		case ".toml", ".yaml", ".yml", ".json":
			text, _ := files.ReadText(cmp.Or(value, word)) // it need not be a file
			add(os.Expand(comment().ReplaceAllString(text, ""), func(name string) string { return variables[name] }))
		default:
			if !strings.Contains(word, "://") {
				word = all.addressOfFile(cmp.Or(value, word))
			}
		}
		add(word)
	}
	for _, name := range addressVariables {
		if found == nil {
			add(variables[name])
		}
	}
	if found == nil {
		add(addressFromParts(variables))
	}
	return found
}

var comment = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)^\s*#.*$`) })

func variablesOf(env []string, file string) map[string]string {
	dotEnv, _ := files.ReadText(file) // most folders have none
	variables := map[string]string{}
	for _, entry := range append(strings.Split(dotEnv, "\n"), env...) {
		name, value, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(entry), "export "), "=")
		variables[strings.TrimSpace(name)] = strings.Trim(value, `"' `)
	}
	return variables
}

func addressFromParts(variables map[string]string) string {
	for _, prefix := range []string{"DB_", "PG_", "PG"} {
		part := func(name string) string { return variables[prefix+name] }
		name := cmp.Or(part("NAME"), part("DATABASE"))
		if part("HOST") == "" || name == "" || prefix == "DB_" && !strings.HasPrefix(part("TYPE"), "postgres") {
			continue
		}
		address := url.URL{Scheme: "postgres", Host: net.JoinHostPort(part("HOST"), cmp.Or(part("PORT"), "5432")), Path: "/" + name}
		address.User = url.UserPassword(part("USER"), part("PASSWORD"))
		return address.String()
	}
	return ""
}
