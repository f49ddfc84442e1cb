package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/audit"
	"github.com/chronoguard/chronoguard/internal/config"
	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/text/plain"
)

type recordFilter struct {
	since, until       config.Moment
	server, tool, saga string
	asJSON             *bool
	// A call is recorded before it has a saga, so it waits here for its decision.
	undecided map[string]string
}

func (a *app) showCommand() *cobra.Command {
	f := recordFilter{undecided: map[string]string{}}
	var follow bool
	cmd := &cobra.Command{
		Use:     "show",
		Short:   "Print the log, or part of it",
		Example: "  chronoguard audit show --since 2h --tool write_file\n  chronoguard audit show --follow",
		Args:    cobra.NoArgs,
		PreRun:  interruptible,
		RunE: a.withHome(func(cmd *cobra.Command, h *home.Home, _ []string) error {
			files := h.Audit.Log.Files()
			for _, path := range files[:len(files)-1] {
				if err := readRecords(cmd.Context(), path, f.print, func(*os.File) bool { return false }); err != nil {
					return err
				}
			}
			if follow {
				return followLog(cmd.Context(), h.Audit.Log, f.print)
			}
			err := readRecords(cmd.Context(), h.Audit.Log.Path, f.print, func(*os.File) bool { return false })
			if errors.Is(err, fs.ErrNotExist) {
				slog.Info(fmt.Sprintf("there is no audit log at %s yet", h.Audit.Log.Path))
				return nil
			}
			return err
		}),
	}
	cmd.Flags().Var(&f.since, "since", "only records from this time on: 2h, 2026-12-25 or 2026-12-25T14:00:00Z")
	cmd.Flags().Var(&f.until, "until", "only records before this time; today and yesterday count to their end")
	cmd.Flags().StringVar(&f.server, "server", "", "only records of the server of this `NAME`")
	cmd.Flags().StringVar(&f.tool, "tool", "", "only records of the tool of this `NAME`")
	cmd.Flags().StringVar(&f.saga, "saga", "", "only records of the saga with this `ID`")
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on printing records as they come")
	f.asJSON = jsonFlag(cmd)
	return cmd
}

// readRecords visits the lines of a file. At its end it goes on while more says so.
func readRecords(ctx context.Context, path string, visit func(line string), more func(*os.File) bool) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // it was only read
	lines, partial := bufio.NewReaderSize(file, 64<<10), ""
	for last := false; ctx.Err() == nil; {
		piece, err := lines.ReadString('\n')
		switch partial += piece; {
		case err == nil:
			visit(partial)
			partial = ""
		case !errors.Is(err, io.EOF):
			return err
		case last:
			visit(partial)
			return nil
		default:
			last = !more(file)
		}
	}
	return nil
}

func followLog(ctx context.Context, log *audit.Log, visit func(line string)) error {
	const pause = 200 * time.Millisecond
	notRotated := func(file *os.File) bool {
		time.Sleep(pause)
		open, openErr := file.Stat()
		named, err := os.Stat(log.Path)
		return openErr == nil && err == nil && os.SameFile(open, named)
	}
	for ctx.Err() == nil {
		if err := readRecords(ctx, log.Path, visit, notRotated); errors.Is(err, fs.ErrNotExist) {
			time.Sleep(pause)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (f *recordFilter) print(line string) {
	line = strings.TrimSpace(strings.TrimPrefix(line, "\ufeff"))
	at, data := gjson.Get(line, "ts").Time(), gjson.Get(line, "data")
	differs := func(key, want string) bool { return want != "" && !strings.EqualFold(data.Get(key).Str, want) }
	if !gjson.Valid(line) || at.Before(f.since.Time) || !f.until.IsZero() && !at.Before(f.until.End) || differs("server", f.server) || differs("tool", f.tool) {
		return
	}
	if f.saga != "" {
		id, event := data.Get("call").Str, gjson.Get(line, "event").Str
		call := f.undecided[id]
		if event == "call" && !data.Get("decision").Exists() {
			f.undecided[id] = line
		} else if event == "decision" {
			delete(f.undecided, id)
		}
		if !strings.HasPrefix(data.Get("saga").Str, strings.ToLower(f.saga)) {
			return
		} else if call != "" {
			f.show(call)
		}
	}
	f.show(line)
}

func (f *recordFilter) show(line string) {
	if *f.asJSON {
		fmt.Println(line)
		return
	}
	data := gjson.Get(line, "data")
	var parts []string
	for _, field := range [][2]string{
		{"tool", ""}, {"server", "on "}, {"class", ""}, {"decision", ""}, {"status", ""}, {"by", "by "}, {"via", "via "}, {"rule", "rule "},
		{"would", "would "}, {"mode", "mode "}, {"from", "from "}, {"to", "to "}, {"request", "request "}, {"grant", "grant "}, {"saga", "saga "},
		{"command", ""}, {"text", ""}, {"arguments", ""}, {"reason", "· "},
	} {
		if value := data.Get(field[0]).String(); value != "" {
			parts = append(parts, field[1]+plain.Clip(value, 160))
		}
	}
	if parts == nil {
		parts = []string{plain.Clip(data.Raw, 300)}
	}
	fmt.Println(plain.Line(fmt.Sprintf("%s  %-8s  %s", stamp(gjson.Get(line, "ts").Time()), gjson.Get(line, "event").Str, strings.Join(parts, " "))))
}

func stamp(t time.Time) string { return t.Local().Format(time.DateTime) }
