package redact

import (
	"path"
	"slices"
	"strings"
)

// A passwordOption is a short option by which a program takes a secret.
type passwordOption struct {
	flag string
	// attachedOnly is set if the next word is never the value, as with mysql -p.
	attachedOnly bool
	// separator, if not empty, stands between a user's name and the secret.
	separator string
	// after, if not empty, is the subcommand that has the option.
	after string
}

var passwordOptions = func() map[string][]passwordOption {
	byProgram := map[string][]passwordOption{}
	add := func(programs string, options ...passwordOption) {
		for program := range strings.FieldsSeq(programs) {
			byProgram[program] = options
		}
	}
	add("redis-cli valkey-cli redis-benchmark", passwordOption{flag: "-a"}, passwordOption{flag: "AUTH"})
	add("mysql mariadb mysqldump mariadb-dump mysqladmin mysqlimport 7z 7za rar unrar", passwordOption{flag: "-p", attachedOnly: true})
	add("sshpass mongo mongosh mongodump mongorestore mongoexport mongoimport cqlsh cypher-shell rabbitmqadmin", passwordOption{flag: "-p"})
	add("docker podman helm az oc cf skopeo", passwordOption{flag: "-p", after: "login"})
	add("sqlcmd bcp zip unzip mosquitto_pub mosquitto_sub ipmitool", passwordOption{flag: "-P"})
	add("ldapsearch ldapadd ldapmodify ldapdelete ldapwhoami", passwordOption{flag: "-w"})
	add("openssl", passwordOption{flag: "-k"}, passwordOption{flag: "-passin", separator: ":"}, passwordOption{flag: "-passout", separator: ":"})
	add("curl", passwordOption{flag: "-u", separator: ":"}, passwordOption{flag: "--user", separator: ":"},
		passwordOption{flag: "--proxy-user", separator: ":"}, passwordOption{flag: "-b", separator: "="})
	add("http https xh", passwordOption{flag: "-a", separator: ":"})
	add("smbclient", passwordOption{flag: "-U", separator: "%"})
	add("ssh-keygen", passwordOption{flag: "-N"})
	return byProgram
}()

// A commandFinder finds the secrets among the words of a command line, which it
// is given one at a time. Its zero value is at the start of a command.
type commandFinder struct {
	options  []passwordOption // of the last program that was named
	loggedIn bool             // the word "login" has followed it
	awaited  *passwordOption  // the option whose value comes next
	inList   bool             // the last word was an item of a list, as in ["--token", "…"]
}

// secretIn returns where the secret starts in the next word, or -1 if it has none.
func (f *commandFinder) secretIn(word string) int {
	awaited := f.awaited
	f.awaited = nil
	if awaited != nil && !strings.HasPrefix(word, "-") {
		return awaited.secretIn(word, 0)
	}
	if options, known := passwordOptions[path.Base(word)]; known {
		f.options, f.loggedIn = options, false
		return -1
	}
	if word == "ssh" || word == "scp" || word == "rsync" { // behind sshpass, where -p is no password
		f.options = nil
	}
	f.loggedIn = f.loggedIn || word == "login"
	for i, option := range f.options {
		switch {
		case option.after != "" && !f.loggedIn || !strings.HasPrefix(word, option.flag):
		case word != option.flag:
			return option.secretIn(word, len(option.flag))
		case !option.attachedOnly:
			f.awaited = &f.options[i]
			return -1
		}
	}
	if strings.HasPrefix(word, "--key=") {
		return keyOption.secretIn(word, len("--key="))
	}
	if word == "--key" {
		f.awaited = keyOption
	} else if isSecretFlag(word) {
		f.awaited = &passwordOption{}
	}
	return -1
}

// keyOption is --key, which takes a secret or else the name of a file or an object.
var keyOption = &passwordOption{flag: "--key"}

func (o *passwordOption) secretIn(word string, start int) int {
	value := word[start:]
	if o == keyOption && (strings.Contains(value, "/") || len(path.Ext(value)) > 1 && len(path.Ext(value)) <= 5) {
		return -1
	}
	if o.separator != "" {
		user, secret, found := strings.Cut(value, o.separator)
		if !found || user == "env" || user == "file" {
			return -1
		}
		value = secret
	}
	if value == "" || isSetting(value) || isReference(value) {
		return -1
	}
	return len(word) - len(value)
}

// switchWords mark an option that takes no value, as in --no-password and --password-stdin.
var switchWords = []string{"no-", "ask-", "skip-", "with-", "use-", "show-", "disable-", "enable-", "require-", "-stdin", "-prompt"}

func isSecretFlag(word string) bool {
	if len(word) < len("-pass") || word[0] != '-' || strings.Contains(word, "=") {
		return false
	}
	isSwitch := slices.ContainsFunc(switchWords, func(part string) bool { return strings.Contains(word, part) })
	return !isSwitch && Name(word)
}

// find goes through the words of a line. A command goes on after a backslash at the line's end,
// and a list after its comma.
func (f *commandFinder) find(l *line) {
	text := l.text
	for at := skip(text, 0, isBlank); at < len(text); at = skip(text, at, isBlank) {
		if f.inList && !startsItem(text, at) {
			f.awaited = nil
		}
		f.inList = false
		word, next := nextWord(text, at, f.awaited != nil)
		if word.end == word.start {
			if strings.IndexByte(";|&", text[at]) >= 0 {
				*f = commandFinder{}
			}
			at = max(next, at+1)
			continue
		}
		if content := text[word.start:word.end]; content != `\` {
			if start := f.secretIn(content); start >= 0 {
				hideWithinQuotes(l, span{word.start + start, word.end})
			}
		}
		at = skipClosingQuote(text, word, next)
		wasQuoted := at > next
		switch {
		case wasQuoted && strings.HasPrefix(text[at:], ","):
			f.inList = true
			at++
		case wasQuoted && strings.HasPrefix(text[at:], "]"):
			f.awaited = nil
		}
	}
	if !strings.HasSuffix(text, `\`) && !f.inList {
		*f = commandFinder{}
	}
}

// skipClosingQuote steps over the quote that ends a quoted word, which must not be taken for the start of a value.
func skipClosingQuote(text string, word span, at int) int {
	if quote := quoteAt(text, at); quote != "" && at == word.end && strings.HasSuffix(text[:word.start], quote) {
		return at + len(quote)
	}
	return at
}

// startsItem reports whether a string starts here that is no key. Anything else in a list is code.
func startsItem(text string, at int) bool {
	quote := quoteAt(text, at)
	if quote == "" {
		return false
	}
	_, after, _ := strings.Cut(text[at+len(quote):], quote)
	return !strings.HasPrefix(after, ":")
}

// nextWord returns the word at a position, and where the next one may start.
// Quotes hold a word together only where a value is awaited or attached: any
// others may hold a whole command.
func nextWord(text string, at int, isValue bool) (word span, next int) {
	if quote := quoteAt(text, at); quote != "" && isValue {
		value := quotedValue(text, at+len(quote), quote)
		return value, max(value.end, at+len(quote))
	}
	end := endOfWord(text, at)
	isShortOption := end == at+2 && text[at] == '-'
	if quote := quoteAt(text, end); quote != "" && isShortOption && !strings.HasSuffix(text[:at], quote) {
		end = max(end, quotedValue(text, end+len(quote), quote).end)
	}
	return span{at, end}, end
}

func hideWithinQuotes(l *line, value span) {
	l.hide(value.start+len(quoteAt(l.text, value.start)), value.end)
}

// mask returns the next word of a command that is given as a list, and whether it has a secret.
func (f *commandFinder) mask(word string) (masked string, isSecret bool) {
	start := f.secretIn(word)
	if start < 0 || mayHoldCommand(word) || strings.Contains(word, "\n") {
		return word, false
	}
	return word[:start] + Mark, true
}
