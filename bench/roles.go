//go:build unix

package main

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// A line of source code, with the escapes that one has.
var mebibyte = strings.Repeat(`\tif name := lookUp(\"key\"); name != nil { return name, nil }\n`, 1<<20/64)

// answer is a server that costs next to nothing. It returns "" for a notification.
func answer(line string) string {
	id, result := gjson.Get(line, "id").Raw, "{}"
	text := func(s string) string { return `{"content":[{"type":"text","text":"` + s + `"}]}` }
	switch gjson.Get(line, "method").Str + gjson.Get(line, "params.name").Str {
	case "initialize":
		result = `{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"bench","version":"1"}}`
	case "tools/list":
		const schema = `"inputSchema":{"type":"object"}`
		result = `{"tools":[{"name":"get_small",` + schema + `},{"name":"get_large",` + schema + `},{"name":"get_slowly",` + schema + `},{"name":"put",` + schema +
			`,"_meta":{"dev.chronomcp/compensate":{"reversibility":"compensable","compensation":{"toolName":"put","parameterMapping":{"path":"$.input.path"}}}}}]}`
	case "tools/callget_large":
		result = text(mebibyte)
	case "tools/callget_slowly":
		time.Sleep(toolTime)
		result = text("ok")
	case "tools/callget_small", "tools/callput":
		result = text("ok")
	}
	if id == "" {
		return ""
	}
	return `{"jsonrpc":"2.0","id":` + id + `,"result":` + result + "}\n"
}

func serveStdio([]string) {
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		must(os.Stdout.WriteString(answer(lines.Text())))
	}
}

func serveHTTP(args []string) {
	check(http.ListenAndServe(args[0], http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch reply := answer(string(must(io.ReadAll(r.Body)))); {
		case r.Method != http.MethodPost || r.URL.Path != "/mcp":
			w.WriteHeader(http.StatusMethodNotAllowed)
		case reply == "":
			w.WriteHeader(http.StatusAccepted)
		default:
			w.Header().Set("Content-Type", "application/json")
			w.Header().Set("Content-Length", strconv.Itoa(len(reply)))
			must(io.WriteString(w, reply))
		}
	})))
}

// relay is the floor: it passes whole lines from one buffer, and parses nothing.
// Before a write it appends the line to two files in the folder args[0], and syncs both.
func relay(args []string) {
	server := exec.Command(self, "server")
	in, out := must(server.StdinPipe()), must(server.StdoutPipe())
	check(server.Start())
	logs := []*os.File{must(os.CreateTemp(args[0], "a")), must(os.CreateTemp(args[0], "b"))}
	pass := func(to io.Writer, from io.Reader, logs []*os.File) {
		for lines := bufio.NewReaderSize(from, 4<<20); ; {
			line, err := lines.ReadSlice('\n')
			if err != nil {
				return
			}
			for _, log := range logs {
				if bytes.Contains(line, []byte(`"put"`)) {
					must(log.Write(line))
					check(log.Sync())
				}
			}
			must(to.Write(line))
		}
	}
	go pass(os.Stdout, out, nil)
	pass(in, os.Stdin, logs)
}
