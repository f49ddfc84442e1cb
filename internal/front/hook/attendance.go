package hook

import (
	"bufio"
	"io"
	"os"
	"strings"

	"github.com/chronoguard/chronoguard/internal/clients"
)

// This file says whether a person is at the client, as far as each client lets that be known.

// HasDialog reports whether a person is at a window in which the client can ask them.
func (c Client) HasDialog() bool {
	return c.AttendedVariable != "" && os.Getenv(c.AttendedVariable) == "1"
}

// IsHeadless reports whether the client is known to run with nobody at it.
func (c Client) IsHeadless(e Event) bool {
	switch {
	case e.Kind == WatcherNeeds: // it has the shell's environment, and not the hook's
	case c.AttendedVariable != "":
		return os.Getenv(c.AttendedVariable) == "0"
	case c.HeadlessMark != "":
		return strings.Contains(firstLine(e.transcript), c.HeadlessMark)
	}
	return e.saysHeadless
}

func firstLine(name string) string {
	const longest = 64 << 10
	file, err := os.Open(name)
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }()                                        // it was only read
	line, _ := bufio.NewReader(io.LimitReader(file, longest)).ReadString('\n') // a line without its end serves too
	return line
}

// isTypedByPerson reports whether nothing suggests that an agent has sent a prompt, as by starting a client of its own.
func (c Client) isTypedByPerson(e Event) bool {
	for _, other := range clients.All {
		isOwn := other.Name == c.Name && c.HooksHaveMark
		if other.Mark != "" && os.Getenv(other.Mark) != "" && !isOwn {
			return false
		}
	}
	return !e.IsOfSubagent && !c.IsHeadless(e) && (c.AttendedVariable == "" || c.HasDialog())
}
