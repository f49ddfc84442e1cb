package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/chronoguard/chronoguard/audit"
	"github.com/chronoguard/chronoguard/internal/auditlog/checkpoints"
	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/text/plain"
)

func (a *app) auditCommand() *cobra.Command {
	return parent("audit", "Verify, read or sign the audit log", a.verifyCommand(), a.showCommand(), a.reportCommand(),
		&cobra.Command{Use: "checkpoint", Short: "Print a signed checkpoint, to keep where the agent cannot write", Args: cobra.NoArgs,
			Example: "  chronoguard audit checkpoint | ssh vault 'cat > laptop.checkpoint'",
			RunE: a.withHome(func(_ *cobra.Command, h *home.Home, _ []string) error {
				signed, err := h.Audit.Checkpoint()
				if err == nil {
					fmt.Print(string(signed))
				}
				return err
			})},
		&cobra.Command{Use: "key", Short: "Print the public key that verifies checkpoints", Args: cobra.NoArgs,
			RunE: a.withHome(func(_ *cobra.Command, h *home.Home, _ []string) error {
				_, public, err := h.Keys()
				if err == nil {
					fmt.Println(public)
				}
				return err
			})})
}

type verdictRow struct {
	OK        bool   `json:"ok"`
	Records   int64  `json:"records"`
	Head      string `json:"head,omitempty"`
	Uncovered int64  `json:"uncovered"` // by the checkpoint
	Line      int64  `json:"line,omitzero"`
	Error     string `json:"error,omitempty"`
}

func (a *app) verifyCommand() *cobra.Command {
	var checkpointPath, keyPath string
	cmd := &cobra.Command{
		Use:     "verify [FILE]",
		Short:   "Check the chain, and name the first bad line",
		Example: "  chronoguard audit verify\n  chronoguard audit verify --checkpoint laptop.checkpoint --key laptop.pub",
		Args:    cobra.MaximumNArgs(1),
	}
	cmd.Flags().StringVar(&checkpointPath, "checkpoint", "", "also check against the checkpoint in `FILE`")
	cmd.Flags().StringVar(&keyPath, "key", "", "the `FILE` with that checkpoint's public key")
	cmd.MarkFlagsRequiredTogether("checkpoint", "key")
	asJSON := jsonFlag(cmd)
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error { return usage(cmd.ValidateFlagGroups()) }
	cmd.RunE = a.withHome(func(cmd *cobra.Command, h *home.Home, args []string) error {
		log := h.Audit.Log
		if len(args) > 0 {
			log = &audit.Log{Path: args[0]}
		}
		kept, err := checkpoints.Kept(cmd.Context(), h, log)
		which := "the last checkpoint"
		if checkpointPath != "" && err == nil {
			kept, which = append(kept, audit.Checkpoint{}), "the checkpoint in "+checkpointPath
			kept[len(kept)-1], err = readCheckpoint(checkpointPath, keyPath)
		}
		var summary audit.Summary
		if err == nil {
			progress, done := progressLine("Verifying")
			summary, err = log.Verify(progress, kept...)
			done()
		}
		if errors.Is(err, fs.ErrNotExist) && len(args) == 0 && checkpointPath == "" {
			err = missingLog(log, kept)
		}
		row := verdictRow{OK: err == nil, Records: summary.Records, Head: summary.Head, Uncovered: summary.Records}
		if len(kept) > 0 && err == nil {
			row.Uncovered -= kept[len(kept)-1].Records
		} else {
			which = ""
		}
		if *asJSON {
			return printVerdictJSON(row, err)
		}
		return printVerdict(row, which, err)
	})
	return cmd
}

func missingLog(log *audit.Log, checkpoints []audit.Checkpoint) error {
	for _, c := range checkpoints {
		if c.Records > 0 {
			return fmt.Errorf("%s is missing, but a checkpoint signed %s", log.Path, plain.Count(c.Records, "record"))
		}
	}
	return fmt.Errorf("there is no audit log at %s yet; a guard starts it, and `chronoguard audit verify FILE` checks another", log.Path)
}

func readCheckpoint(path, keyPath string) (audit.Checkpoint, error) {
	signed, signedErr := files.ReadText(path)
	key, keyErr := files.ReadText(keyPath)
	if err := errors.Join(signedErr, keyErr); err != nil {
		return audit.Checkpoint{}, usage(err)
	}
	return audit.OpenCheckpoint([]byte(signed), key)
}

func printVerdictJSON(row verdictRow, err error) error {
	if fault := (*audit.Fault)(nil); errors.As(err, &fault) {
		row.Line = fault.Line
	}
	if err != nil {
		row.Error, err = err.Error(), exitStatus(1)
	}
	printJSON(row)
	return err
}

func printVerdict(row verdictRow, checkpoint string, err error) error {
	if fault := (*audit.Fault)(nil); errors.As(err, &fault) {
		fmt.Println("✗", plain.Line(fault.Error()))
		return exitStatus(1)
	} else if err != nil {
		return err
	}
	fmt.Printf("✓ The chain is intact: %s, head %.16s.\n", plain.Count(row.Records, "record"), row.Head)
	switch {
	case checkpoint == "":
		fmt.Println("  There is no checkpoint, so records cut from the end would not show.")
	case row.Uncovered > 0:
		fmt.Printf("  It matches %s, which does not cover the last %s.\n", checkpoint, plain.Count(row.Uncovered, "record"))
	default:
		fmt.Printf("  It matches %s, which leaves 0 records uncovered.\n", checkpoint)
	}
	return nil
}

// progressLine shows a percentage on a terminal, once work has taken long enough to need one.
func progressLine(title string) (progress func(done, total int64), clear func()) {
	next, shown := time.Now().Add(300*time.Millisecond), false
	visible := term.IsTerminal(int(os.Stderr.Fd()))
	return func(done, total int64) {
			if visible && time.Now().After(next) {
				next, shown = time.Now().Add(100*time.Millisecond), true
				fmt.Fprintf(os.Stderr, "\r%s… %d%%", title, 100*done/max(total, 1))
			}
		}, func() {
			if shown {
				fmt.Fprint(os.Stderr, "\r\x1b[K")
			}
		}
}
