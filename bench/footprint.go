//go:build unix

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// counter adds up a field of the status files that match a pattern in a process's /proc folder.
// A process that has ended has no memory fields.
func counter(pid int, pattern, field string) (sum float64) {
	for _, path := range must(filepath.Glob(fmt.Sprintf("/proc/%d/%s", pid, pattern))) {
		if _, rest, found := strings.Cut(string(must(os.ReadFile(path))), "\n"+field+":"); found {
			sum += must(strconv.ParseFloat(strings.Fields(rest)[0], 64))
		}
	}
	return sum
}

// startUp returns a way that starts a server and greets it, and how to end all that it has started.
func startUp(command func() *exec.Cmd) (way, cleanUp func()) {
	var started []*client
	return func() { started = append(started, overStdio(command())) }, func() {
		for _, c := range started {
			c.close()
		}
	}
}

func footprint() {
	home := newHome()
	direct, endDirect := startUp(func() *exec.Cmd { return exec.Command(self, "server") })
	through, endThrough := startUp(func() *exec.Cmd { return guarded(home, "--", self, "server") })
	starts := medians(30, 1, direct, through)
	endDirect()
	endThrough()
	fmt.Printf("| measure | value |\n| --- | ---: |\n| start-up added, to the answer to initialize | %.1f ms |\n", starts[1]-starts[0])

	c := overStdio(guarded(newHome(), "--saga", "--agent", "a", "--", self, "server"))
	defer c.close()
	c.calling("put")()
	done := 0
	for _, reads := range []int{5000, 100_000, 1_000_000} {
		for ; done < reads; done++ {
			c.calling("get_small")()
		}
		fmt.Printf("| RSS after %d reads (its own, unshared part) | %.1f MiB (%.1f) |\n", reads, counter(c.pid, "status", "VmRSS")/1024, counter(c.pid, "status", "RssAnon")/1024)
	}
	time.Sleep(3 * time.Second)
	wakeUps := func() float64 { return counter(c.pid, "task/*/status", "voluntary_ctxt_switches") }
	before := wakeUps()
	time.Sleep(10 * time.Second)
	fmt.Printf("| wake-ups in 10 idle seconds, all threads | %.0f |\n", wakeUps()-before)
}
