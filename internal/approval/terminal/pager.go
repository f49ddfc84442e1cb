package terminal

import (
	"context"
	"os"
	"os/exec"
	"os/signal"

	"github.com/charmbracelet/lipgloss"
	"github.com/muesli/termenv"
	"mvdan.cc/sh/v3/shell"
)

// SetColour makes output coloured or not, wherever it goes.
func SetColour(isOn bool) {
	profile := termenv.Ascii
	if isOn {
		profile = termenv.ANSI
	}
	lipgloss.SetColorProfile(profile)
}

// Page runs show with stdout going to the person's pager, if stdout is a terminal and there
// is one. show's context ends when the person leaves the pager.
func Page(ctx context.Context, show func(context.Context) error) error {
	pager := pagerCommand()
	if pager == nil {
		return show(ctx)
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	pager.Stdin = reader
	if err := pager.Start(); err != nil {
		return show(ctx)
	}
	_ = reader.Close()          // the pager has its own
	signal.Ignore(os.Interrupt) // Ctrl-C is the pager's, which has to give the terminal back
	showing, stop := context.WithCancel(ctx)
	go func() {
		defer stop()
		_ = pager.Wait() // it speaks for itself
	}()

	os.Stdout = writer
	err = show(showing)
	if showing.Err() != nil {
		err = nil
	}
	os.Stdout = screen
	_ = writer.Close() // this ends the pager's input
	<-showing.Done()
	return err
}

// pagerCommand chooses as git does. It returns nil if nothing is to be paged.
func pagerCommand() *exec.Cmd {
	line := "less"
	for _, variable := range []string{"PAGER", "CHRONOGUARD_PAGER"} {
		if value, isSet := os.LookupEnv(variable); isSet {
			line = value
		}
	}
	argv, err := shell.Fields(line, nil)
	if err != nil || len(argv) == 0 || !Interactive() {
		return nil
	}
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdout = screen
	cmd.Stderr = os.Stderr
	if _, isSet := os.LookupEnv("LESS"); !isSet { // quit if it all fits, keep colours, and leave the text on the screen
		cmd.Env = append(os.Environ(), "LESS=FRX")
	}
	return cmd
}
