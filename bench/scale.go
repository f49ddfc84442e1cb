//go:build unix

package main

import (
	"bufio"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/chronoguard/chronoguard/audit"
)

// scale compares a new state folder with one that real guards have filled:
// 100 sagas of 1,000 steps, the last still open, and over a million audit records.
func scale() {
	fresh, big := newHome(), newHome()
	var old *client
	for n := range 100 {
		if n > 0 {
			old.close()
		}
		old = overStdio(guarded(big, "--saga", "--", self, "server"))
		for range 1000 {
			old.calling("put")()
		}
	}
	for range 350_000 {
		old.calling("get_small")()
	}
	young := overStdio(guarded(fresh, "--saga", "--", self, "server"))
	reads, writes := medians(60, 50, young.calling("get_small"), old.calling("get_small")), medians(20, 10, young.calling("put"), old.calling("put"))
	young.close()
	old.close()
	firstWrite := func(home string) func() {
		return func() {
			c := overStdio(guarded(home, "--saga", "--", self, "server"))
			c.calling("put")()
			c.close()
		}
	}
	starts := medians(30, 1, firstWrite(fresh), firstWrite(big))
	firstLine := func(home string) func() {
		return func() {
			list := inHome(home, exec.Command(guard, "log"))
			out := must(list.StdoutPipe())
			check(list.Start())
			must(bufio.NewReader(out).ReadString('\n'))
			check(list.Process.Kill())
			_ = list.Wait() // it was killed
		}
	}
	logs := medians(30, 1, firstLine(fresh), firstLine(big))
	fmt.Printf("| | new state folder, ms | full one, ms |\n| --- | ---: | ---: |\n| start, one write, exit | %.1f | %.1f |\n| small read | %.3f | %.3f |\n| write | %.2f | %.2f |\n",
		starts[0], starts[1], reads[0], reads[1], writes[0], writes[1])
	fmt.Printf("| `log`, to its first line | %.1f | %.1f |\n", logs[0], logs[1])

	var size int64
	var peak float64
	times := medians(3, 1, func() {
		size = 0
		for _, path := range (&audit.Log{Path: filepath.Join(big, "audit.jsonl")}).Files() {
			f := must(os.Open(path))
			size += must(io.Copy(sha256.New(), f))
			check(f.Close())
		}
	}, func() {
		verify := inHome(big, exec.Command(guard, "audit", "verify"))
		check(verify.Start())
		// The peak that wait reports includes this process's memory from before the exec.
		for seen := 1.0; seen > 0; time.Sleep(10 * time.Millisecond) {
			seen = counter(verify.Process.Pid, "status", "VmHWM") / 1024
			peak = max(peak, seen)
		}
		check(verify.Wait())
	})
	mb := float64(size) / 1e6
	fmt.Printf("\n`audit verify` read %.0f MB at %.0f MB/s in %.0f MiB of memory; hashing the files ran at %.0f MB/s.\n", mb, mb/times[1]*1000, peak, mb/times[0]*1000)
}
