package shell

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/chronoguard/chronoguard/internal/lang/effect"
	"github.com/chronoguard/chronoguard/internal/lang/options"
	"github.com/chronoguard/chronoguard/internal/lang/sql"
	"github.com/chronoguard/chronoguard/internal/lang/words"
)

// This file recognises a database's client that only reads. Unlike databases.go, it
// takes an address that is known only when the command runs, and a query from a file or a pipe.

var mongoOptions = options.New(0, "-up= --authenticationDatabase= --eval= --host= --json? --norc --password= --port= --quiet --tls --username=")

// readsDatabase reports whether a command is such a client, and changes nothing in its database.
func (t *tracer) readsDatabase(c call) bool {
	switch c.name {
	case "psql":
		return t.psqlReads(psqlOptions.Parse(c.args))
	case "mysql", "mariadb":
		line := mysqlOptions.Parse(c.args)
		return t.hasPlainAddress(line) && t.allRead(line.Values("-e"), nil, sqlReads)
	case "mongosh", "mongo":
		line := mongoOptions.Parse(c.args)
		runsFile := len(line.Operands) > 1 || strings.HasSuffix(line.Operand(0), ".js")
		return t.hasPlainAddress(line) && !runsFile && t.allRead(line.Values("--eval"), nil, mongoReads)
	case "redis-cli", "valkey-cli":
		line := redisOptions.Parse(c.args)
		return line.Unknown == "" && redis(c, line).Level == effect.Reads
	}
	return false
}

var plainSetting = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\w+=[\w.-]*$`) })

func (t *tracer) psqlReads(line options.Line) bool {
	mayAddSQL := func(setting string) bool { return !plainSetting().MatchString(setting) }
	if !t.hasPlainAddress(line) || slices.ContainsFunc(line.Values("-v", "--set", "--variable"), mayAddSQL) {
		return false
	}
	onlyLists := line.Has("-l") && !line.Has("-c", "-f")
	if !onlyLists && !t.allRead(line.Values("-c"), line.Values("-f"), sqlReads) {
		return false
	}
	for _, output := range line.Values("-o") {
		if strings.HasPrefix(output, "|") {
			return false
		}
		t.write(Path{Name: output, Follows: true})
	}
	return true
}

// hasPlainAddress reports whether no operand is known to turn out to be an option.
func (t *tracer) hasPlainAddress(line options.Line) bool {
	isOption := func(value string) bool { return strings.HasPrefix(value, "-") }
	return line.Unknown == "" && !slices.ContainsFunc(t.valuesOfAll(line.Operands), isOption)
}

// textsOf returns those that a client is given as words and as files, or else the one on its input.
func (t *tracer) textsOf(given, files []string) values {
	texts := t.valuesOfAll(given)
	for _, file := range files {
		texts = texts.or(t.textOfFile(file))
	}
	if given == nil && files == nil {
		return t.texts.input
	}
	return texts
}

func (t *tracer) allRead(given, files []string, reads func(text string) bool) bool {
	texts := t.textsOf(given, files)
	return len(texts) > 0 && !slices.ContainsFunc(texts, func(text string) bool {
		return strings.Contains(text, computed) || !reads(strings.ReplaceAll(text, number[0], "1"))
	})
}

// shapesOutput matches the commands of psql and mysql that only choose how results look, or where the next ones come from.
var shapesOutput = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:\\(?:[acqtx]|connect|echo|pset|sf|sv|timing)|\\set ON_ERROR_STOP|(?i:use))(?: [\w .,:'"=*()-]*)?;?$`)
})

// sqlReads takes SQL with the client's own commands on lines between its statements.
func sqlReads(text string) bool {
	var statements strings.Builder
	for line := range strings.Lines(text) {
		trimmed := strings.TrimSpace(line)
		pending := strings.TrimSpace(statements.String())
		isBetween := pending == "" || strings.HasSuffix(pending, ";")
		switch {
		case isBetween && (inspectsSchema().MatchString(trimmed) || shapesOutput().MatchString(trimmed)):
		case strings.HasSuffix(trimmed, `\G`) || strings.HasSuffix(trimmed, `\gx`):
			statements.WriteString(trimmed[:strings.LastIndex(trimmed, `\`)] + ";\n")
		default:
			statements.WriteString(line)
		}
	}
	return strings.TrimSpace(statements.String()) == "" || sql.Classify(statements.String()).Level == effect.Reads
}

var (
	// mongoCall matches whatever is called, and has its name if that is spelled out.
	mongoCall = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`([\w$]*)\s*\(`) })
	// mongoWrites matches the stages that write, and what may hide one.
	mongoWrites = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile("\\$(?:out|merge)\\b|[`\\\\+]|(?:^|[^=!<>])=(?:[^=>]|$)")
	})
	mongoReadMethod = words.NewSet(`find findOne countDocuments estimatedDocumentCount count distinct aggregate explain sort limit skip project pretty toArray
		getIndexes getCollection getCollectionNames getCollectionInfos getSiblingDB getName stats version print printjson stringify ObjectId ISODate Date`)
)

func mongoReads(code string) bool {
	for _, call := range mongoCall().FindAllStringSubmatch(code, -1) {
		if !mongoReadMethod[call[1]] {
			return false
		}
	}
	return !mongoWrites().MatchString(code)
}
