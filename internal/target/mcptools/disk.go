package mcptools

import (
	"bytes"
	"context"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/chronoguard/chronoguard/compensate"
	"github.com/chronoguard/chronoguard/internal/lang/words"
	"github.com/chronoguard/chronoguard/internal/project"
	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
	"github.com/tidwall/gjson"
)

// This file takes a short cut for the reference filesystem server, where that runs beside the guard.

// isLocalFilesystem reports whether a command starts that server itself, so that it has the guard's own files.
// One that goes through a container, another machine or a proxy does not, whatever name its server gives.
func isLocalFilesystem(command []string) bool {
	for _, word := range command {
		word = strings.ToLower(filepath.ToSlash(word))
		if filesystemProgram().MatchString(word) {
			return true
		}
		if !launchers[strings.TrimSuffix(strings.TrimSuffix(path.Base(word), ".exe"), ".cmd")] && !launcherOptions[word] {
			return false
		}
	}
	return false
}

var (
	launchers         = words.NewSet("node npx bun bunx pnpm dlx cmd")
	launcherOptions   = words.NewSet("-y --yes /c")
	filesystemProgram = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(^|/)(mcp-server-filesystem(\.cmd)?|@modelcontextprotocol/server-filesystem(@[\w.-]+|/dist/index\.js)?)$`)
	})
)

// readsFromDisk reports whether the server's files can be read without it, under a profile.
func (t *Target) readsFromDisk(profile *compensate.Profile) bool {
	return profile != nil && profile.Name == "filesystem" && !t.Untrusted && isLocalFilesystem(t.Spec.Command)
}

// maxText is the largest file whose text a plan keeps. As JSON, that stays within the limit of a recipe's state.
const maxText = 2 << 20

// readText returns a file's content if the server could read it and write it back unchanged.
func readText(name string) (text string, isText bool) {
	if e := snapshot.Stat(name); e.Kind != snapshot.File || e.Size > maxText {
		return "", false
	}
	content, err := os.ReadFile(name)
	return string(content), err == nil && utf8.Valid(content) && !bytes.Contains(content, []byte(string(utf8.RuneError)))
}

// A diskReader answers the reads of a text file from the disk, and passes all others to the server.
// It reads only a file that the server allows. It serves one call.
type diskReader struct {
	caller
	// roots are the folders that the server has just said it allows, and found is the real path of the call's file.
	roots []string
	found string
}

// notAFolder is how the server refuses to list a file. It names the file by its real path.
var notAFolder = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?s)^ENOTDIR: [^']*, scandir '(.*)'$`) })

func (r *diskReader) Read(ctx context.Context, call compensate.Call) (compensate.Result, error) {
	arguments := gjson.ParseBytes(call.Arguments).Map()
	name := arguments["path"].Str
	switch {
	case call.Tool == "read_text_file" && len(arguments) == 1 && r.found != "" && name == r.found:
		if text, isText := readText(name); isText {
			return compensate.Result{Text: text}, nil
		}
	case call.Tool == "list_directory" && r.isPlainlyAllowedFile(name):
		r.found = name
		return compensate.Result{Failed: true, Text: "ENOTDIR: not a directory, scandir '" + name + "'"}, nil
	}
	result, err := r.caller.Read(ctx, call)
	if call.Tool == "list_directory" && result.Failed {
		if match := notAFolder().FindStringSubmatch(result.Text); match != nil {
			r.found = match[1]
		}
	}
	if call.Tool == "list_allowed_directories" && !result.Failed {
		r.roots = strings.Split(result.Text, "\n")[1:] // the first line is a heading
	}
	return result, err
}

// isPlainlyAllowedFile reports whether a path is that of a file in one of the roots, and leaves the server nothing to resolve.
// Where a file system ignores letter case, as is usual beyond Linux, only the server can say how it spells the path.
func (r *diskReader) isPlainlyAllowedFile(name string) bool {
	isPlain := runtime.GOOS == "linux" && plainPath().MatchString(name) && files.Real(name) == name
	isInRoot := func(root string) bool { return filepath.IsAbs(root) && project.Contains(root, name) }
	return isPlain && slices.ContainsFunc(r.roots, isInRoot) && snapshot.Stat(name).Kind == snapshot.File
}

// plainPath leaves out spaces, quotes and accents, which the server may trim or compose otherwise.
var plainPath = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^/[\w./@+-]+$`) })
