package guardfiles

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"compress/gzip"
	"io"
	"os"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/internal/lang/words"
)

// This file finds the paths that a call may write to, where no target has read it for that.

// placeWords, in the name of an argument, say that it names a file or runs a command.
var placeWords = words.NewSet("path paths file files filename filepath dir directory folder source destination target command cmd args")

// PathsIn returns whatever may be a path among the arguments of a call that nothing more is known of.
func PathsIn(arguments string) (paths []string) {
	gjson.Parse(arguments).ForEach(func(key, value gjson.Result) bool {
		if placeWords.Any(words.Split(key.Str)) {
			for _, item := range value.Array() {
				paths = append(append(paths, item.Str), WordsIn(item.Str)...)
			}
		}
		return true
	})
	return paths
}

// WordsIn returns the words of a command or of code, any of which may be a path.
func WordsIn(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \t\r\n'\"`;&|<>()[]{}=,", r) })
}

// Unpackers are the programs that write the files which a patch or an archive names.
var Unpackers = words.NewSet("patch tar unzip")

// maxRead is how much of a patch or an archive is looked at.
const maxRead = 64 << 20

// Carried returns the paths that a folder, an archive or a patch would bring into a project. For any other file, it returns none.
func Carried(name string) (paths []string) {
	info, err := os.Stat(name)
	switch {
	case err != nil:
		return nil
	case info.IsDir():
		entries, _ := os.ReadDir(name) // then nothing can be copied from it either
		for _, entry := range entries {
			paths = append(paths, entry.Name())
		}
		return paths
	case !info.Mode().IsRegular(): // to read a pipe would never end
		return nil
	}
	if archive, err := zip.OpenReader(name); err == nil {
		defer func() { _ = archive.Close() }() // it was only read
		for _, member := range archive.File {
			paths = append(paths, member.Name)
		}
		return paths
	}
	return append(readWith(name, tarMembers), readWith(name, patchedFiles)...)
}

func readWith(name string, list func(io.Reader) []string) []string {
	file, err := os.Open(name)
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }() // it was only read
	var content io.Reader = file
	if strings.HasSuffix(name, "gz") {
		if content, err = gzip.NewReader(file); err != nil {
			return nil
		}
	}
	return list(io.LimitReader(content, maxRead))
}

func tarMembers(content io.Reader) (paths []string) {
	archive := tar.NewReader(content)
	for header, err := archive.Next(); err == nil; header, err = archive.Next() {
		paths = append(paths, header.Name)
	}
	return paths
}

func patchedFiles(content io.Reader) (paths []string) {
	for lines := bufio.NewScanner(content); lines.Scan(); {
		if line := lines.Text(); strings.HasPrefix(line, "+++ ") || strings.HasPrefix(line, "diff ") {
			paths = append(paths, WordsIn(line)...)
		}
	}
	return paths
}
