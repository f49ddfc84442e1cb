package install

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
)

// PlanCommand works out the change that gives a client /cg-undo beside its file of hooks, or takes that out.
// A file of that name which is not ours is left alone.
func (p Planner) PlanCommand(hookFile string) (Change, error) {
	command := p.Hooks.Command
	if command.Name == "" {
		return Change{}, nil
	}
	change, text, err := begin(filepath.Join(filepath.Dir(hookFile), filepath.FromSlash(command.Name)))
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return change, err
	case text != "" && !strings.Contains(text, "with chronoguard"):
		return change, nil
	case p.Wrapping == nil:
		change.After = ""
	default:
		change.After = command.Text
	}
	change.Servers = []string{"/cg-undo"}
	change.isInOwnFolder = true
	return change, nil
}
