package mcptools

import (
	"context"
	"path/filepath"

	"github.com/chronoguard/chronoguard/compensate"
	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/target/folder"
	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
	"github.com/tidwall/gjson"
)

// Copies is the target for the writes of a local filesystem server that the server could not take back: those over
// a file that is binary, large or has hard links. It keeps a copy of the file, as for a client's own editor.
type Copies struct {
	Server  *Target
	Storage *folder.Storage
}

// Kind returns [folder.Kind].
func (Copies) Kind() target.Kind { return folder.Kind }

// Address returns "", since each plan names its own folder.
func (Copies) Address() (string, error) { return "", nil }

// Load reads a stored plan.
func (c Copies) Load(stored string) (target.Plan, error) { return c.Storage.Load(stored) }

// argumentsObeyed picks, for each tool, the arguments that the server reads. Any other says nothing of what it will write.
var argumentsObeyed = map[string]string{
	"write_file": `{path,content}`,
	"edit_file":  `{path,dryRun,"edits":edits.#.{oldText,newText}}`,
}

// Plan returns nil for a call that the server's own tools can undo.
func (c Copies) Plan(ctx context.Context, call target.Call) target.Plan {
	server := c.Server
	obeyed, isWrite := argumentsObeyed[call.Tool]
	if !isWrite || !server.readsFromDisk(server.profile()) {
		return nil
	}
	intent := folder.EditIntent(call.Tool, gjson.Get(call.Arguments, obeyed).Raw)
	if len(intent.Edits) != 1 {
		return nil
	}
	typed := intent.Edits[0].Path
	name := c.fileThatNeedsCopy(ctx, files.ExpandHome(typed))
	if name == "" {
		return nil
	}
	intent.Edits[0].Path = name
	onDisk := folder.Target{Storage: c.Storage, Root: folder.RootOf(filepath.Dir(name)), Dir: filepath.Dir(name), CopiesNamed: true}
	onDisk.Read = func(target.Call) (folder.Intent, bool) { return intent, true }
	return onDisk.Plan(ctx, call)
}

// fileThatNeedsCopy returns the real path of the file that the server would write, or "".
func (c Copies) fileThatNeedsCopy(ctx context.Context, name string) string {
	reader := diskReader{caller: caller{server: c.Server.Server, pins: c.Server.Pins}}
	if !filepath.IsAbs(name) {
		_, _ = reader.Read(ctx, compensate.Call{Tool: "list_allowed_directories"}) // then it has none
		if len(reader.roots) == 0 {
			return ""
		}
		name = filepath.Join(reader.roots[0], name)
	}
	real := files.Real(name)
	e := snapshot.Stat(real)
	if e.Kind != snapshot.File {
		return ""
	}
	if _, isText := readText(real); isText && !e.HasOtherNames() {
		return ""
	}
	_, _ = reader.Read(ctx, compensate.Call{Tool: "list_directory", Arguments: []byte(`{"path":` + rawjson.Quote(name) + `}`)}) // then it has found none
	return reader.found
}
