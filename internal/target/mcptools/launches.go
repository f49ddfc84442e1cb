package mcptools

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/internal/mcp/upstream"
	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

// Launches is the folder of the records that say how to start a server again
// for an undo. They are kept in the state folder and not in the store, so that
// no machine runs a command that another wrote.
type Launches string

// LaunchesIn returns those of a state folder.
func LaunchesIn(stateFolder string) Launches { return Launches(filepath.Join(stateFolder, "launches")) }

// A launch is one record.
type launch struct {
	Version  int           `json:"version"`
	Spec     upstream.Spec `json:"spec"`
	Withheld []string      `json:"withheld,omitempty"` // secret variables, which the person who undoes has to set
	// Addresses has the [upstream.Address] of those withheld variables that have one.
	Addresses map[string]string `json:"addresses,omitempty"`
	Greeting  upstream.Greeting `json:"greeting"`
	// Pin is the absolute path of the guard's lock file, if it had one.
	Pin string `json:"pin,omitempty"`
}

func (folder Launches) path(id string) string {
	return filepath.Join(string(folder), filepath.Base(id)+".json")
}

func (folder Launches) has(id string) bool {
	_, err := os.Stat(folder.path(id))
	return err == nil
}

// save records a server without its secret variables, and returns the record's id.
func (folder Launches) save(spec upstream.Spec, greeting upstream.Greeting, pin string) (string, error) {
	record := launch{Version: 1, Greeting: greeting, Pin: pin, Addresses: map[string]string{}}
	record.Spec, record.Withheld = spec.WithoutSecrets()
	for _, entry := range spec.Env {
		name, value, _ := strings.Cut(entry, "=")
		if !slices.Contains(record.Withheld, name) {
			continue
		}
		if address := upstream.Address(name, value); address != "" {
			record.Addresses[name] = address
		}
	}
	content := rawjson.Encode(record)
	id := ident.Digest(content)
	if folder.has(id) {
		return id, nil
	}
	if err := os.MkdirAll(string(folder), 0o700); err != nil {
		return "", err
	}
	return id, files.Replace(folder.path(id), []byte(content), 0o600)
}

// read returns a record, with the secret variables that this process has. It
// leaves in Withheld those that this process lacks.
func (folder Launches) read(id string) (launch, error) {
	content, err := os.ReadFile(folder.path(id))
	if err != nil {
		return launch{}, err
	}
	var record launch
	if err := rawjson.Decode(string(content), &record); err != nil {
		return launch{}, err
	}
	if record.Version != 1 {
		return launch{}, fmt.Errorf("its record has version %d; upgrade chronoguard", record.Version)
	}
	var missing []string
	for _, name := range record.Withheld {
		if value, isSet := os.LookupEnv(name); isSet {
			record.Spec.Env = append(record.Spec.Env, name+"="+value)
		} else {
			missing = append(missing, name)
		}
	}
	record.Withheld = missing
	return record, nil
}

// changedAddresses names the variables that could lead the server to other data,
// because this process lacks them or has other values.
func (l launch) changedAddresses() (names []string) {
	for _, name := range slices.Sorted(maps.Keys(l.Addresses)) {
		if !upstream.IsAddress(name, os.Getenv(name), l.Addresses[name]) {
			names = append(names, name)
		}
	}
	return names
}
