package files

import (
	"runtime"
	"strings"
)

// Native returns a path as this system names it. It reports false if that depends on what only the sender knows.
func Native(path string) (string, bool) {
	if runtime.GOOS != "windows" {
		return path, true
	}
	return onWindows(path)
}

// onWindows takes the /c/Users of Git Bash, and the /c:/Users of a URI. Any other path from
// the root, and C:name, start wherever the shell has its root or was last on that drive.
func onWindows(path string) (string, bool) {
	path = strings.ReplaceAll(path, `\`, "/")
	first, rest, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	drive := strings.TrimSuffix(first, ":")
	isDrive := len(drive) == 1 && 'a' <= drive[0]|0x20 && drive[0]|0x20 <= 'z'
	switch {
	case path == "/dev/null" || strings.HasPrefix(path, "//"):
		return path, true
	case strings.HasPrefix(path, "/") && isDrive:
		return strings.ToUpper(drive) + ":/" + rest, true
	case strings.HasPrefix(path, "/"):
		return path, false
	}
	return path, !strings.Contains(first, ":") || isDrive && strings.Contains(path, "/")
}
