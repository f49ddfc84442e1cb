package folder

import (
	"context"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/chronoguard/chronoguard/internal/target/folder/snapshot"
	"github.com/chronoguard/chronoguard/internal/text/diff"
	"github.com/chronoguard/chronoguard/internal/text/plain"
)

// A FileDiff is the net change of several steps to one file.
type FileDiff struct {
	Path string `json:"path"`
	// Change is added, removed or changed.
	Change string `json:"change"`
	// Patch is a unified diff in git's form, without secrets.
	Patch string `json:"patch"`
	// Note says what the patch may have of someone else's, or what it cannot show.
	Note string `json:"note,omitempty"`
}

// A NetDiff is what some steps have changed, taken together.
type NetDiff struct {
	Files []FileDiff
	// Git has a sentence for each change to a repository.
	Git []string
}

// NetDiff takes writes that have files, oldest first. It shows only what lies in paths, unless that is nil. Patches name files as seen from top.
func (k *Storage) NetDiff(ctx context.Context, writes []Write, paths []string, top string) (net NetDiff, err error) {
	a, err := k.Store.Use(ctx)
	if err != nil {
		return net, err
	}
	defer a.Close()
	h, err := readHistory(ctx, a, writes)
	if err != nil {
		return net, err
	}
	if paths == nil {
		net.Git = h.git
	}
	for _, name := range h.within(paths) {
		c, isMixed := h.net(name, true)
		if h.files[name].isInGit || c.Before.Equal(c.After) || gitMode(c.Before) == "" && gitMode(c.After) == "" {
			continue
		}
		file := fileDiffOf(a, strings.TrimPrefix(snapshot.Rules{Root: top}.NameOf(filepath.FromSlash(name)), "/"), c)
		file.Path = name
		if isMixed {
			file.Note = "someone else changed it between two steps, and that shows here too"
		} else if c.Trust == snapshot.Doubtful && c.After.Kind != snapshot.Absent {
			file.Note = "it " + mayBeYours + ", since the command does not explain it"
		}
		net.Files = append(net.Files, file)
	}
	return net, nil
}

// fileDiffOf writes the headers that https://git-scm.com/docs/git-diff#generate_patch_text_with_p describes.
func fileDiffOf(a *snapshot.Access, name string, c snapshot.Change) FileDiff {
	from, to := quotedPath("a/"+name), quotedPath("b/"+name)
	file := FileDiff{Change: "changed", Patch: fmt.Sprintf("diff --git %s %s\n", from, to)}
	switch oldMode, newMode := gitMode(c.Before), gitMode(c.After); {
	case oldMode == "":
		file.Change = "added"
		file.Patch += "new file mode " + newMode + "\n"
		from = "/dev/null"
	case newMode == "":
		file.Change = "removed"
		file.Patch += "deleted file mode " + oldMode + "\n"
		to = "/dev/null"
	case oldMode != newMode:
		file.Patch += "old mode " + oldMode + "\nnew mode " + newMode + "\n"
	case c.Before.Mode != c.After.Mode:
		file.Note = fmt.Sprintf("its mode has changed from %04o to %04o", c.Before.Mode.Perm(), c.After.Mode.Perm())
	}
	before, wasText := patchText(a, c.Before)
	after, isText := patchText(a, c.After)
	if wasText && isText {
		file.Patch += diff.Labelled(from, to, before, after)
	} else if c.Before.Digest != c.After.Digest || c.Before.Kind.IsLeftOut() || c.After.Kind.IsLeftOut() {
		file.Patch += fmt.Sprintf("Binary files %s and %s differ\n", from, to)
	}
	return file
}

func quotedPath(name string) string {
	if plain.Line(name) != name || strings.ContainsAny(name, `"\`) {
		return strconv.Quote(name)
	}
	return name
}

// gitMode returns "" for what is no file.
func gitMode(e snapshot.Entry) string {
	switch {
	case e.Kind == snapshot.Absent || e.Kind == snapshot.Folder || isRemade(e.Kind):
		return ""
	case e.Kind == snapshot.Link:
		return "120000"
	case e.Mode&0o100 != 0:
		return "100755"
	}
	return "100644"
}

func patchText(a *snapshot.Access, e snapshot.Entry) (string, bool) {
	switch {
	case gitMode(e) == "":
		return "", true
	case e.Kind == snapshot.Link:
		leadsTo, err := a.Content(e)
		return leadsTo, err == nil
	}
	return textOf(a, e)
}
