package discovery

import (
	"cmp"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// This file finds the servers that a Compose file publishes: https://docs.docker.com/reference/compose-file/services/

type service struct {
	Image       string      `yaml:"image"`
	Ports       []yaml.Node `yaml:"ports"`
	Environment yaml.Node   `yaml:"environment"`
	EnvFile     yaml.Node   `yaml:"env_file"`
}

func (f folder) inComposeFile() (all []Found) {
	for _, file := range []string{"compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml"} {
		if !f.has[file] {
			continue
		}
		var compose struct {
			Services map[string]service `yaml:"services"`
		}
		_ = yaml.Unmarshal([]byte(f.read(file)), &compose) // it keeps what it could read
		for _, name := range slices.Sorted(maps.Keys(compose.Services)) {
			if address := f.addressOf(compose.Services[name]); address != "" {
				all = append(all, f.found(address, file, max(OnRequest, useOf(name))))
			}
		}
	}
	return all
}

// addressOf goes by the variables that the official images take.
func (f folder) addressOf(s service) string {
	set := f.variablesOf(s)
	either := func(name string) string { return cmp.Or(set["MYSQL_"+name], set["MARIADB_"+name]) }
	p := parts{engine: schemeOf(path.Base(f.expand(s.Image))), host: "127.0.0.1"}
	switch {
	case p.engine == "postgres":
		p.port, p.user, p.password = f.published(s, "5432"), cmp.Or(set["POSTGRES_USER"], "postgres"), set["POSTGRES_PASSWORD"]
		p.name = cmp.Or(set["POSTGRES_DB"], p.user)
	case either("ROOT_PASSWORD") != "" || either("USER") == "":
		p.port, p.user, p.password, p.name = f.published(s, "3306"), "root", either("ROOT_PASSWORD"), either("DATABASE")
	default:
		p.port, p.user, p.password, p.name = f.published(s, "3306"), either("USER"), either("PASSWORD"), either("DATABASE")
	}
	if p.engine == "" || p.port == "" {
		return ""
	}
	return p.address()
}

// expand fills in ${NAME}, ${NAME:-otherwise} and ${NAME:?message}.
func (f folder) expand(text string) string {
	return os.Expand(text, func(use string) string {
		if use == "$" {
			return use
		}
		name, otherwise, _ := strings.Cut(use, "-")
		name, _, _ = strings.Cut(name, "?")
		return cmp.Or(f.usual[strings.TrimSuffix(name, ":")].value, otherwise)
	})
}

func (f folder) variablesOf(s service) map[string]string {
	set := map[string]string{}
	for _, file := range append(s.EnvFile.Content, &s.EnvFile) {
		maps.Copy(set, parseDotEnv(f.read(path.Clean(file.Value))))
	}
	var entries []string
	var byName map[string]string
	if s.Environment.Decode(&byName) != nil {
		_ = s.Environment.Decode(&entries) // the other form is a list
	}
	for name, value := range byName {
		entries = append(entries, name+"="+value)
	}
	for _, entry := range entries {
		name, value, _ := strings.Cut(entry, "=")
		set[name] = cmp.Or(f.expand(value), f.usual[name].value)
	}
	return set
}

// published returns the port on this machine that leads to one of a service's, or "".
func (f folder) published(s service, inside string) string {
	for _, node := range s.Ports {
		var long struct{ Target, Published string }
		if node.Kind == yaml.MappingNode && node.Decode(&long) == nil {
			node.Value = long.Published + ":" + long.Target
		}
		if outside, isIt := strings.CutSuffix(strings.TrimSuffix(f.expand(node.Value), "/tcp"), ":"+inside); isIt {
			return outside[strings.LastIndex(outside, ":")+1:]
		}
	}
	return ""
}
