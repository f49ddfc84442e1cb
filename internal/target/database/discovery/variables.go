package discovery

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/joho/godotenv"
)

// This file finds addresses in the environment, and in the files that add to it.

// A variable has the name of the file that sets it, or "" if that is the process's own.
type variable struct{ value, file string }

type variables map[string]variable

func variablesIn(environment []string) variables {
	all := variables{}
	for _, entry := range environment {
		if name, value, _ := strings.Cut(entry, "="); !strings.HasPrefix(name, "CHRONOGUARD_") {
			all[name] = variable{value: value}
		}
	}
	return all
}

// Tools differ in which of these files they read, so each of them counts.
var (
	usualFiles = []string{".env", ".env.development", ".env.dev", ".env.local", ".env.development.local"}
	testFiles  = []string{".env.test", ".env.testing", ".env.test.local"}
)

// loadVariables lets a later file override an earlier one, and the process override all.
func (f folder) loadVariables(names []string) variables {
	all := variables{}
	for _, name := range names {
		for key, value := range parseDotEnv(f.read(name)) {
			all[key] = variable{value, name}
		}
	}
	maps.Copy(all, f.own)
	return all
}

// parseDotEnv passes over a line that is no assignment, as the tools do.
func parseDotEnv(text string) map[string]string {
	if all, err := godotenv.Unmarshal(text); err == nil {
		return all
	}
	var good strings.Builder
	for line := range strings.Lines(text) {
		if _, err := godotenv.Unmarshal(line); err == nil {
			good.WriteString(line)
		}
	}
	all, _ := godotenv.Unmarshal(good.String()) // each line has passed
	return all
}

func (f folder) inVariables() (all []Found) {
	if f.dir == f.top {
		all = f.addressesAmong(f.own, "", Usually)
	}
	for i, file := range usualFiles {
		if f.has[file] {
			all = append(all, f.addressesAmong(f.loadVariables(usualFiles[:i+1]), file, Usually)...)
		}
	}
	for i, file := range testFiles {
		if f.has[file] {
			all = append(all, f.addressesAmong(f.loadVariables(slices.Concat(usualFiles[:1], testFiles[:i+1])), file, InTests)...)
		}
	}
	return all
}

// addressesAmong returns the addresses that one file sets, or sets a part of.
func (f folder) addressesAmong(set variables, file string, use Use) (all []Found) {
	add := func(address, name string) {
		found := f.found(address, file, max(use, useOf(name)))
		if file == "" {
			found.Source = "the environment"
		}
		found.Source = name + " in " + found.Source
		found.Variable = name
		all = append(all, found)
	}
	for _, name := range slices.Sorted(maps.Keys(set)) {
		if address := Normal(set[name].value); address != "" && set[name].file == file {
			add(address, name)
		}
	}
	for _, prefix := range []string{"DB_", "DATABASE_", "PG", "PG_", "POSTGRES_", "MYSQL_"} {
		isSetHere := false
		part := func(names ...string) (value string) {
			for _, name := range names {
				value = cmp.Or(value, set[prefix+name].value)
				isSetHere = isSetHere || set[prefix+name].value != "" && set[prefix+name].file == file
			}
			return value
		}
		p := parts{
			engine: cmp.Or(part("CONNECTION", "TYPE", "ENGINE", "DIALECT", "CLIENT"), schemeOf(strings.TrimSuffix(prefix, "_"))),
			host:   part("HOST"), port: part("PORT"), user: part("USER", "USERNAME"), password: part("PASSWORD", "PASS"), name: part("DATABASE", "NAME", "DB"),
		}
		isOnlyForImage := p.host == "" && prefix != "PG" && prefix != "DB_" // as Compose hands them to a container
		if address := p.address(); address != "" && isSetHere && !isOnlyForImage {
			add(address, prefix+"*")
		}
	}
	return all
}
