//go:build unix

package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"

	"github.com/tidwall/gjson"
)

// held measures a guard that holds many calls at once.
func held() {
	fmt.Println("| calls held | CPU for each, ms | open descriptors | one approval, ms | exit, ms for each |\n| ---: | ---: | ---: | ---: | ---: |")
	for _, calls := range []int{200, 2000} {
		const approvals = 20
		home := newHome()
		cmd := inHome(home, exec.Command(guard, "guard", "--hold", "10m", "--notify=false", "--", self, "server"))
		in, out, log := must(cmd.StdinPipe()), bufio.NewReader(must(cmd.StdoutPipe())), bufio.NewReader(must(cmd.StderrPipe()))
		check(cmd.Start())
		must(io.WriteString(in, `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{}}}`+"\n"))
		must(out.ReadString('\n'))
		go func() {
			for n := 1; n <= calls; n++ {
				must(fmt.Fprintf(in, `{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"put","arguments":{"path":"%[1]d"}}}`+"\n", n))
			}
		}()
		for range calls {
			must(log.ReadString('\n')) // each says that it waits
		}
		go func() { _, _ = io.Copy(io.Discard, log) }()
		descriptors := len(must(os.ReadDir(fmt.Sprintf("/proc/%d/fd", cmd.Process.Pid))))

		requests := bytes.Split(must(inHome(home, exec.Command(guard, "approvals", "--json")).Output()), []byte("\n"))
		approval := medians(approvals, 1, func() {
			check(inHome(home, exec.Command(guard, "approve", gjson.GetBytes(requests[0], "id").Str, "--yes")).Run())
			must(out.ReadString('\n'))
			requests = requests[1:]
		})
		exit := timed(func() {
			check(in.Close())
			must(io.Copy(io.Discard, out))
			check(cmd.Wait())
		})
		each := func(total time.Duration) float64 { return total.Seconds() * 1000 / float64(calls) }
		fmt.Printf("| %d | %.1f | %d | %.0f | %.1f |\n", calls, each(cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime()), descriptors, approval[0], each(exit))
	}
}
