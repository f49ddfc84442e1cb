package install

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/chronoguard/chronoguard/internal/sys/files"
)

// IsGuarded reports whether a tool, as a client's hook is told its name, belongs to
// a server with a guard. command is that server's, if the client tells it. In doubt it says no.
func IsGuarded(clientName, tool string, command []string) bool {
	if len(command) > 0 {
		return entryOf("", command).IsGuarded
	}
	client, err := Find(clientName)
	if err != nil {
		return false
	}
	texts, isStrict := givenAtStart()
	if !isStrict {
		for _, path := range client.Files() {
			text, _ := files.ReadText(path) // one that cannot be read has no guard
			texts = append(texts, text)
		}
	}
	longest, isGuarded := "", false
	for _, text := range texts {
		servers, _ := client.servers(text)
		for _, s := range servers {
			hasGuard := len(s.words) > 0 && entryOf(s.name, s.argv()).IsGuarded
			switch {
			case !isToolOf(tool, s.name) || len(s.name) < len(longest):
			case len(s.name) == len(longest): // which of the two the client has chosen is not known
				isGuarded = isGuarded && hasGuard
			default:
				longest, isGuarded = s.name, hasGuard
			}
		}
	}
	return isGuarded
}

func isToolOf(tool, server string) bool {
	simple := func(name string) string {
		return strings.Map(func(r rune) rune {
			if r < unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r)) {
				return r
			}
			return '_'
		}, name)
	}
	tool, server = simple(tool), simple(server)
	if strings.HasPrefix(tool, "mcp__") {
		return strings.HasPrefix(tool, "mcp__"+server+"__")
	}
	return strings.HasPrefix(strings.TrimPrefix(tool, "mcp_"), server+"_")
}

// givenAtStart returns the configs that Claude Code was given on its command line, and
// whether it reads no others. It finds them only where /proc shows the hook's ancestors.
func givenAtStart() (texts []string, isStrict bool) {
	const generations = 4
	process := fmt.Sprint("/proc/", os.Getppid())
	for range generations {
		line, _ := os.ReadFile(process + "/cmdline")
		argv := strings.Split(string(line), "\x00")
		if given, has := FlagValue(argv, "--mcp-config"); has {
			if !strings.HasPrefix(given, "{") {
				given, _ = files.ReadText(given)
			}
			return []string{given}, slices.Contains(argv, "--strict-mcp-config")
		}
		status, _ := os.ReadFile(process + "/status")
		_, rest, _ := strings.Cut(string(status), "PPid:\t")
		parent, _, _ := strings.Cut(rest, "\n")
		process = "/proc/" + parent
	}
	return nil, false
}
