package trace_test

import (
	"os"
	"testing"

	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
	"github.com/chronoguard/chronoguard/internal/target/folder/trace"
)

func TestATicketIsFoundInItsClientsScript(t *testing.T) {
	traces := trace.In(t.TempDir())
	for call, command := range map[string]string{"short": "make", "long": "make test", "quoted": `echo "it's" | tee a`} {
		if err := traces.Open(trace.Ticket{Call: call, Command: command}); err != nil {
			t.Fatal(err)
		}
	}
	for script, want := range map[string]string{
		"-c make": "short", "-c source x && eval 'make test' < /dev/null && pwd": "long", "-c ls": "",
		`-c eval 'echo "it'"'"'s" < /dev/null | tee a'`: "quoted",
	} {
		if found, _ := traces.Find(script); found.Call != want {
			t.Errorf("%s has the ticket %q, want %q", script, found.Call, want)
		}
	}
}

// The sample is of a command that overwrote one file, removed a link and made a folder. Its last note is cut short.
func TestATraceOfVersionOneIsRead(t *testing.T) {
	traces := trace.In("testdata/1")
	ticket, err := traces.Ticket("call")
	if err != nil || ticket.Command != "sh job" {
		t.Fatal(ticket, err)
	}
	seen, err := traces.Read("call")
	if err != nil {
		t.Fatal(err)
	}
	file, link, made := seen.Paths[ticket.Root+"/file"], seen.Paths[ticket.Root+"/link"], seen.Paths[ticket.Root+"/made"]
	kept, _ := os.ReadFile(file.Copy)
	if string(kept) != "old\n" || link.LeadsTo != "file" || made.Before.Kind != snapshot.Absent || !seen.IsRunning {
		t.Errorf("got %q, %+v, %+v and %+v", kept, link, made, seen)
	}
}
