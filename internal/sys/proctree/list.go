package proctree

import (
	"context"
	"os/exec"
	"strconv"
	"strings"
	"time"
)

// A Process is one that is running.
type Process struct {
	Parent int
	// Started is exact to a second or two.
	Started time.Time
	// Terminal is "" if it has none.
	Terminal string
	Words    []string
}

// List returns the processes of this machine by their ids. It fails where there is no ps, as on Windows.
func List(ctx context.Context) (map[int]Process, error) {
	out, err := exec.CommandContext(ctx, "ps", "-A", "-ww", "-o", "pid=", "-o", "ppid=", "-o", "etime=", "-o", "tty=", "-o", "args=").Output()
	now, all := time.Now(), map[int]Process{}
	for line := range strings.Lines(string(out)) {
		fields := strings.Fields(line)
		if len(fields) < 5 {
			continue
		}
		id, _ := strconv.Atoi(fields[0]) // ps has written both
		parent, _ := strconv.Atoi(fields[1])
		all[id] = Process{Parent: parent, Started: now.Add(-age(fields[2])), Terminal: strings.Trim(fields[3], "?"), Words: fields[4:]}
	}
	return all, err
}

// age reads [[days-]hours:]minutes:seconds.
func age(text string) (total time.Duration) {
	units := []time.Duration{time.Second, time.Minute, time.Hour, 24 * time.Hour}
	parts := strings.FieldsFunc(text, func(r rune) bool { return r == '-' || r == ':' })
	for i := range min(len(parts), len(units)) {
		count, _ := strconv.Atoi(parts[len(parts)-1-i])
		total += time.Duration(count) * units[i]
	}
	return total
}
