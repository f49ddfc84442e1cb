// Package oracle says what state a folder is in, so that tests can judge an undo.
//
// It shares no code with the product, and so none of its blind spots. It walks every path,
// leaves nothing out for its size or its name, and asks git and sqlite3 about their own files.
package oracle

import (
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// A Fact is one thing that can change by itself.
type Fact struct {
	// Path starts from the folder that was read. For a fact of a repository, it is that of the git folder.
	Path string
	// Aspect is "" for what is at the path, [Names] for its hard links, and otherwise a part of a repository, such as "ref HEAD".
	Aspect string
}

// Names is the aspect that lists all names of a file which has several.
const Names = "names"

// A State gives the value of each fact that holds.
type State map[Fact]string

// Differences returns the facts whose values differ between two states, in order.
func Differences(a, b State) (facts []Fact) {
	for fact := range a {
		if a[fact] != b[fact] {
			facts = append(facts, fact)
		}
	}
	for fact := range b {
		if _, isInBoth := a[fact]; !isInBoth {
			facts = append(facts, fact)
		}
	}
	slices.SortFunc(facts, func(x, y Fact) int { return strings.Compare(x.Path+" "+x.Aspect, y.Path+" "+y.Aspect) })
	return facts
}

// Describe returns a line for each of the facts, with the values that two states give it.
func Describe(facts []Fact, want, got State) string {
	var lines strings.Builder
	for _, fact := range facts {
		fmt.Fprintf(&lines, "%s %s: want %.120q, got %.120q\n", fact.Path, fact.Aspect, want[fact], got[fact])
	}
	return lines.String()
}

// Mentions reports whether any value has this text.
func (s State) Mentions(text string) bool {
	for _, value := range s {
		if strings.Contains(value, text) {
			return true
		}
	}
	return false
}

// A Reader reads all that lies in one folder.
type Reader struct {
	Top string
	// Git is the program to ask.
	Git string
}

// Read changes nothing.
func (r Reader) Read() (State, error) {
	state, namesOf := State{}, map[uint64][]string{}
	err := filepath.WalkDir(r.Top, func(name string, entry fs.DirEntry, err error) error {
		at, _ := filepath.Rel(r.Top, name)
		if err != nil {
			state[Fact{Path: at}] += " unreadable"
			return nil
		}
		if isGitsOwnBusiness(name) {
			return skip(entry)
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		if inode := sharedInode(info); inode != 0 {
			namesOf[inode] = append(namesOf[inode], at)
		}
		if isGitFolder(name) {
			r.addRepository(state, at)
		}
		if !isBesideDatabase(name) {
			state[Fact{Path: at}] = info.Mode().String() + " " + contentOf(name, info)
		}
		return nil
	})
	for _, names := range namesOf {
		for _, at := range names {
			state[Fact{at, Names}] = strings.Join(names, " ")
		}
	}
	return state, err
}

func skip(entry fs.DirEntry) error {
	if entry.IsDir() {
		return filepath.SkipDir
	}
	return nil
}

func contentOf(name string, info fs.FileInfo) string {
	const small = 4 << 10
	switch {
	case info.Mode()&fs.ModeSymlink != 0:
		return fmt.Sprint(os.Readlink(name))
	case !info.Mode().IsRegular():
		return ""
	case isDatabase(name):
		return dump(name)
	case info.Size() <= small:
		content, err := os.ReadFile(name)
		return fmt.Sprint(string(content), os.IsPermission(err))
	}
	return digestOf(name, info.Size())
}

// digestOf reads only the ends of an oversized file. The tests make those of zeros, and write only there.
func digestOf(name string, size int64) string {
	const oversized, end = 50 << 20, 64 << 10
	file, err := os.Open(name)
	if err != nil {
		return "unreadable"
	}
	defer func() { _ = file.Close() }() // it was only read
	var content io.Reader = file
	if size > oversized {
		content = io.MultiReader(io.NewSectionReader(file, 0, end), io.NewSectionReader(file, size-end, end))
	}
	hash := sha256.New()
	_, err = io.Copy(hash, content)
	return fmt.Sprintf("%d bytes %x %v", size, hash.Sum(nil), err)
}

func isDatabase(name string) bool {
	file, err := os.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }() // it was only read
	start, _ := io.ReadAll(io.LimitReader(file, 13))
	return string(start) == "SQLite format"
}

func isBesideDatabase(name string) bool {
	return slices.ContainsFunc([]string{"-wal", "-shm", "-journal"}, func(suffix string) bool {
		main, hasSuffix := strings.CutSuffix(name, suffix)
		return hasSuffix && isDatabase(main)
	})
}

// dump works on a copy, since to open a database can change its files.
func dump(name string) string {
	const script = `copy=$(mktemp -d) && for end in '' -wal -journal; do cp "$1$end" "$copy/db$end" 2>/dev/null; done
		sqlite3 "$copy/db" .dump 'PRAGMA integrity_check'; rm -r "$copy"`
	out, err := exec.Command("sh", "-c", script, "sh", name).CombinedOutput()
	return fmt.Sprint(string(out), err)
}
