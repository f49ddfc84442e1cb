// Package install puts guards into the config files of MCP clients, and takes
// them out. It splices text, so comments and layout stay as they were.
package install

import (
	"fmt"
	"strings"

	"github.com/chronoguard/chronoguard/internal/clients"
)

// A Client is one whose configs can be read and changed.
type Client struct{ clients.Client }

// All returns every client.
func All() (all []Client) {
	for _, c := range clients.All {
		all = append(all, Client{c})
	}
	return all
}

func parse(syntax clients.Syntax, text string) (*node, error) {
	switch syntax {
	case clients.TOML:
		return parseTOML(text)
	case clients.YAML:
		return parseYAML(text)
	default:
		return parseJSON(text)
	}
}

func (c Client) remote() remoteShape { return remoteShape(c.Servers.Remote) }

// Names lists the clients.
func Names() (names []string) {
	for _, c := range clients.All {
		names = append(names, c.Name)
	}
	return names
}

// Find returns the client of this name.
func Find(name string) (Client, error) {
	if c, isKnown := clients.Find(name); isKnown {
		return Client{c}, nil
	}
	return Client{}, fmt.Errorf("%q is not one of %s", name, strings.Join(Names(), ", "))
}

// Files returns those of the client's usual config files that exist.
func (c Client) Files() []string { return existing(c.Servers.Places) }

// NoConfig is the error for a client that has no files.
func (c Client) NoConfig() error {
	var tried []string
	for _, at := range c.Servers.Places {
		if paths := expand(at); len(paths) > 0 {
			tried = append(tried, paths[0])
		}
	}
	return fmt.Errorf("%s has no config at %s; name it with --file", c.Name, strings.Join(tried, " or "))
}
