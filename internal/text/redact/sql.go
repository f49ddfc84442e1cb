package redact

import (
	"iter"
	"regexp"
	"strconv"
	"strings"
)

// In INSERT INTO u (name, password) VALUES ('a', 'b'), a value has its name by its place in a list.

// A listedValue is one value of a VALUES list, with the name of its column.
type listedValue struct {
	span
	column string
}

// listedValues yields those of each VALUES list that follows a list of columns, in order.
func listedValues(s string) iter.Seq[listedValue] {
	return func(yield func(listedValue) bool) {
		const keyword = "VALUES"
		for at, done := 0, 0; ; {
			next := strings.IndexByte(s[at:], ')')
			if next < 0 {
				return
			}
			closing := at + next
			at = skip(s, closing+1, isSpace)
			if len(s)-at < len(keyword) || !strings.EqualFold(s[at:at+len(keyword)], keyword) {
				continue
			}
			opening := done + strings.LastIndexByte(s[done:closing], '(')
			columns := strings.Split(s[opening+1:closing], ",")
			for at += len(keyword); ; at++ {
				var goesOn bool
				if at, goesOn = row(s, skip(s, at, isSpace), columns, yield); !goesOn {
					return
				}
				if at = skip(s, at, isSpace); at == len(s) || s[at] != ',' {
					break
				}
			}
			done = at
		}
	}
}

func isSpace(c byte) bool { return isBlank(c) || c == '\n' || c == '\r' }

// row yields the values of the row in brackets that starts at a position, and returns where that ends.
func row(s string, at int, columns []string, yield func(listedValue) bool) (end int, goesOn bool) {
	if at == len(s) || s[at] != '(' {
		return at, true
	}
	depth, start, isQuoted := 0, at+1, false
	for ; at < len(s); at++ {
		switch c := s[at]; {
		case c == '\'':
			isQuoted = !isQuoted
		case isQuoted:
		case c == '(' || c == '[':
			depth++
		case depth > 1 && (c == ')' || c == ']'):
			depth--
		case depth == 1 && (c == ',' || c == ')'):
			if len(columns) > 0 && !yield(listedValue{span{start, at}, strings.Trim(columns[0], " \t\r\n\"`[]\\")}) {
				return at, false
			}
			if c == ')' {
				return at + 1, true
			}
			columns, start = columns[min(1, len(columns)):], at+1
		}
	}
	return at, true
}

// insertedSecrets returns the first string of each value that goes into a secret's column.
func insertedSecrets(s string) (secrets []span) {
	for v := range listedValues(s) {
		opening := strings.IndexByte(s[v.start:v.end], '\'')
		if opening < 0 || !Name(v.column) {
			continue
		}
		start := v.start + opening + 1
		end := start + strings.IndexByte(strings.ReplaceAll(s[start:v.end], "''", "__"), '\'')
		if end > start && !isSetting(s[start:end]) && !mayBeCode(s[start:end]) {
			secrets = append(secrets, span{start, end})
		}
	}
	return secrets
}

// mayBeCode reports whether a database or a shell might run a part of what looks like a string.
func mayBeCode(text string) bool {
	hasStatements := strings.Contains(text, ";") && strings.ContainsAny(text, " \t")
	return hasStatements || strings.ContainsAny(text, "\r\n`") || strings.Contains(text, "$(") || strings.Contains(text, "*/")
}

var (
	placeholder = regexp.MustCompile(`\$\d+|\?`)
	assigned    = regexp.MustCompile(`(\w+)["\x60]?\s*=\s*(?:\w+\()?$`)
)

// secretParameters returns the places in a list of parameters whose values go into a secret's column.
func secretParameters(sql string) map[int]bool {
	var secrets []span
	for v := range listedValues(sql) {
		if Name(v.column) {
			secrets = append(secrets, v.span)
		}
	}
	places := map[int]bool{}
	for place, found := range placeholder.FindAllStringIndex(sql, -1) {
		if number, err := strconv.Atoi(sql[found[0]+1 : found[1]]); err == nil {
			place = number - 1
		}
		for len(secrets) > 0 && secrets[0].end < found[0] {
			secrets = secrets[1:]
		}
		column := assigned.FindStringSubmatch(sql[max(0, found[0]-maxName):found[0]])
		places[place] = places[place] || len(secrets) > 0 && secrets[0].start <= found[0] || column != nil && Name(column[1])
	}
	return places
}
