package redact

import (
	"regexp"
	"strings"
	"sync"
)

// This file finds the Kubernetes Secrets in a text of YAML or JSON documents. The kind
// may stand anywhere in its document: kubectl itself prints it after the data.

const flowScalar = `"(?:[^"\\\n]|\\.)*"|'[^'\n]*'`

var (
	documentBreak = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)^---`) })
	secretKind    = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\bkind["']?[ \t]*:[ \t]*["']?Secret\b`) })
	// dataInBraces matches data: {…}, and valueInBraces each value in that.
	dataInBraces = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`\b(?:data|stringData)["']?\s*:\s*\{((?:` + flowScalar + `|[^{}"'])*)`)
	})
	valueInBraces = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?:` + flowScalar + `|[\w.-]+)\s*:\s*(` + flowScalar + `|[^\s,]+)`)
	})
)

// secretDocuments returns the documents of a text that describe a Secret, in order.
func secretDocuments(s string) (documents []span) {
	if !strings.Contains(s, "Secret") {
		return nil
	}
	start := 0
	for _, next := range append(documentBreak().FindAllStringIndex(s, -1), []int{len(s)}) {
		if secretKind().MatchString(s[start:next[0]]) {
			documents = append(documents, span{start, next[0]})
		}
		start = next[0]
	}
	return documents
}

// secretsInBraces returns the values that those documents give in braces. A blockFinder finds the others.
func secretsInBraces(s string, documents []span) (secrets []span) {
	for _, document := range documents {
		for _, data := range dataInBraces().FindAllStringSubmatchIndex(s[document.start:document.end], -1) {
			start, end := document.start+data[2], document.start+data[3]
			for _, value := range valueInBraces().FindAllStringSubmatchIndex(s[start:end], -1) {
				secret := span{start + value[2], start + value[3]}
				if quote := s[secret.start]; (quote == '"' || quote == '\'') && secret.end-secret.start > 1 {
					secret = span{secret.start + 1, secret.end - 1}
				}
				secrets = append(secrets, secret)
			}
		}
	}
	return secrets
}
