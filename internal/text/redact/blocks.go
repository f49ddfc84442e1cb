package redact

import (
	"regexp"
	"strings"
	"sync"
)

// A blockFinder finds the secrets that only an earlier line gives away: the
// body of a private key, and values in YAML. It is given a text's lines in order.
type blockFinder struct {
	inKey bool // a private key has begun

	inScalar     bool // a YAML key with the name of a secret has begun a block of text
	scalarIndent int
	namedSecret  bool // the last line was "name: DB_PASSWORD" or the like

	isSecretKind bool // the line is in a document that describes a Kubernetes Secret; the caller sets this
	inData       bool
	dataIndent   int

	inSecretVariable bool // a Terraform variable with the name of a secret has begun
}

func (f *blockFinder) find(l *line) {
	f.findKey(l)
	f.findYAML(l)
	f.findTerraform(l)
}

func (f *blockFinder) findTerraform(l *line) {
	if rest, begins := strings.CutPrefix(l.text, `variable "`); begins {
		name, _, _ := strings.Cut(rest, `"`)
		f.inSecretVariable = Name(name)
	}
	if !f.inSecretVariable {
		return
	}
	if value := terraformDefault().FindStringIndex(l.text); value != nil {
		hideScalar(l, value[1]-1)
	}
	f.inSecretVariable = !strings.HasPrefix(l.text, "}")
}

var terraformDefault = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\bdefault\s*=\s*"`) })

var (
	keyHeader = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----`) })
	// keyLine is base64 with nothing around it but what a string in source code needs.
	keyLine = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^[\s"'+#]*([A-Za-z0-9+/=]*)(?:\\r|\\n|[\s"'+,\\])*(?:-----END .*)?$`)
	})
	// keyInLine is a key whose line breaks are escapes or spaces.
	keyInLine = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(?:\\+[rn]| )*((?:[A-Za-z0-9+/=]{16,}(?:\\+[rn]| )*)+(?:[A-Za-z0-9+/=]+(?:\\+[rn]| )*-----END)?)`)
	})
)

// findKey hides what follows a key's header for as long as that looks like a
// key. Source code that only mentions the header thus hides nothing.
func (f *blockFinder) findKey(l *line) {
	if strings.Contains(l.text, "PRIVATE KEY") {
		for _, header := range keyHeader().FindAllStringIndex(l.text, -1) {
			if body := keyInLine().FindStringSubmatchIndex(l.text[header[1]:]); body != nil {
				content := l.text[header[1]+body[2] : header[1]+body[3]]
				l.hide(header[1]+body[2], header[1]+body[2]+len(strings.TrimSuffix(content, "-----END")))
			}
			f.inKey = !strings.Contains(l.text[header[1]:min(len(l.text), header[1]+16<<10)], "-----END")
		}
		if strings.Contains(l.text, "-----BEGIN") {
			return
		}
	}
	if !f.inKey {
		if isKeyBody(l.text) {
			l.hide(0, len(l.text))
		}
		return
	}
	body := keyLine().FindStringSubmatchIndex(l.text)
	if body == nil {
		f.inKey = strings.HasPrefix(l.text, "Proc-Type:") || strings.HasPrefix(l.text, "DEK-Info:") || strings.HasPrefix(l.text, "Version:")
		return
	}
	// A short plain word is more likely a command that follows a mere mention than the end of a key.
	content := l.text[body[2]:body[3]]
	if len(content) >= 16 || content != strings.ToLower(content) || strings.HasSuffix(content, "=") {
		l.hide(body[2], body[3])
	}
	f.inKey = !strings.Contains(l.text, "-----END")
}

// isKeyBody recognises a line of a key without its header, as an edit may hold one.
func isKeyBody(text string) bool {
	if len(text) != 64 && len(text) != 70 {
		return false
	}
	isBase64 := skip(text, 0, func(c byte) bool { return isLetter(c) || isDigit(c) || c == '+' || c == '/' }) == len(text)
	mixed := text != strings.ToLower(text) && text != strings.ToUpper(text) && strings.ContainsAny(text, "0123456789")
	return isBase64 && mixed && strings.Count(text, "/") < 6 && !startOfPath().MatchString(text)
}

// startOfPath matches a first folder such as /home or /Users. About one line of a key in 20,000 starts so too.
var startOfPath = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^/[A-Za-z][a-z]{2,7}/`) })

func (f *blockFinder) findYAML(l *line) {
	text := l.text
	indent := skip(text, 0, isBlank)
	if indent == len(text) {
		return
	}
	f.inScalar = f.inScalar && indent > f.scalarIndent
	f.inData = f.inData && indent > f.dataIndent
	if f.inScalar {
		if !strings.ContainsAny(text[indent:], " \t") { // a sentence or a script stays readable
			hideScalar(l, indent)
		}
		return
	}

	start := skip(text, indent, func(c byte) bool { return c == '-' || isBlank(c) })
	end := skip(text, start, isNameByte)
	afterNamedSecret := f.namedSecret
	f.namedSecret = false
	if end == start || !strings.HasPrefix(text[end:], ":") {
		return
	}
	key, valueAt := text[start:end], skip(text, end+1, isBlank)
	value := strings.Trim(text[valueAt:], `"' `)
	switch {
	case key == "name" && !f.inData:
		f.namedSecret = Name(value)
	case f.isSecretKind && value == "" && (key == "data" || key == "stringData"):
		f.inData, f.dataIndent = true, indent
	case value != "" && (value[0] == '|' || value[0] == '>'):
		f.inScalar, f.scalarIndent = f.inData || Name(key) || key == "value" && afterNamedSecret, start
	case f.inData, key == "value" && afterNamedSecret:
		hideScalar(l, valueAt)
	}
}

func hideScalar(l *line, at int) {
	if strings.HasPrefix(l.text[at:], "-----") {
		return
	}
	value := bareValue(l.text, at, true)
	if quote := quoteAt(l.text, at); quote != "" {
		value = quotedValue(l.text, at+len(quote), quote)
	}
	l.hide(value.start, value.end)
}
