package upstream

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"

	"github.com/chronoguard/chronoguard/internal/sys/files"
)

var (
	headerName = regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+$")
	reference  = regexp.MustCompile(`\$\{[^}]+\}|\$[A-Z_][A-Z0-9_]+\b`)
)

// ParseHeaders reads values of --header. In "Name: value", ${VAR} stands for a
// variable and ${file:PATH} for a file's text, so that no secret need be in a
// command line. A value that is only @PATH is that file's text too.
func ParseHeaders(typed []string) (http.Header, error) {
	headers := http.Header{}
	for i, line := range typed {
		name, value, ok := strings.Cut(line, ":")
		if name, value = strings.TrimSpace(name), strings.TrimSpace(value); !ok || !headerName.MatchString(name) {
			return nil, fmt.Errorf(`--header number %d is not of the form "Name: value"`, i+1)
		}
		if path, ok := strings.CutPrefix(value, "@"); ok {
			value = "${file:" + path + "}"
		}
		var fault error
		value = reference.ReplaceAllStringFunc(value, func(ref string) string {
			text, err := lookUp(strings.Trim(ref, "${}"))
			if err != nil {
				fault = err
			}
			return text
		})
		switch {
		case fault != nil:
			return nil, fmt.Errorf("--header %s: %w", name, fault)
		case strings.ContainsAny(value, "\r\n\x00"):
			return nil, fmt.Errorf("--header %s: the value has more than one line", name)
		case strings.HasSuffix(http.CanonicalHeaderKey(name), "Idempotency-Key"): // net/http would then repeat a POST
			return nil, fmt.Errorf("--header %s would give every call the same key; leave it out", name)
		}
		headers.Add(name, value)
	}
	return headers, nil
}

func lookUp(ref string) (string, error) {
	if path, ok := strings.CutPrefix(ref, "file:"); ok {
		text, err := files.ReadText(path)
		return strings.TrimSpace(text), err
	}
	value, ok := os.LookupEnv(strings.TrimPrefix(ref, "env:"))
	if !ok {
		return "", fmt.Errorf("the variable %s is not set; some clients strip it, so try ${file:PATH}", ref)
	}
	return value, nil
}
