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

var psqlOptions = options.New(0, `-c|--command= -f|--file= -o|--output= -l|--list -01aAbeEHnqtwWxXz -dFhpPRUv= --csv --dbname= --echo-all --expanded --field-separator=
	--host= --html --no-align --no-password --no-psqlrc --port= --pset= --quiet --set= --single-transaction --tuples-only --username= --variable=`)

func psql(c call, line options.Line) effect.Effect {
	if line.Has("-f", "-o") {
		return effect.Unclear("psql runs or writes a file").Worse(statements(c, line.Values("-c")))
	}
	if line.Has("-l") && !line.Has("-c") {
		return effect.Effect{}
	}
	return statements(c, line.Values("-c"))
}

var mysqlOptions = options.New(0, `-e|--execute= -ABEHNrstvX -DhPSu= -p? --batch --connect-timeout= --database= --default-character-set= --host= --html
	--login-path= --password? --port= --protocol= --raw --silent --skip-column-names --socket= --ssl-mode= --table --user= --vertical --xml`)

func mysql(c call, line options.Line) effect.Effect {
	texts := line.Values("-e")
	if texts == nil {
		return statements(c, nil)
	}
	// The client joins the texts before it looks for statements.
	whole := strings.TrimSuffix(strings.TrimRight(strings.Join(texts, " "), "; "), `\G`)
	return statements(c, []string{whole})
}

var sqliteOptions = options.New(options.WholeWords, `-cmd|-c= -ascii -bail -batch -box -column -csv -echo -header -html -json -line -list -markdown
	-noheader -quote -readonly -safe -table -tabs -newline= -nullvalue= -separator=`)

func sqlite(c call, line options.Line) effect.Effect {
	texts := line.Operands[min(1, len(line.Operands)):]
	// After -cmd, sqlite3 goes on to read its input.
	readsInput := len(texts) == 0 && c.name == "sqlite3"
	worst := changeIf(readsInput, c.name+" runs statements that cannot be seen")
	return statements(c, slices.Concat(line.Values("-cmd"), texts)).Worse(worst)
}

// inspectsSchema matches the commands of the clients themselves that only show something.
var inspectsSchema = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:\\(?:d[a-zA-Z]{0,2}|l|list|x|z|conninfo)\+?|\.(?:tables|schema|indexes|indices|databases|dump|headers?|mode))(?: [\w.*%]+)?;?$`)
})

func statements(c call, texts []string) (worst effect.Effect) {
	if len(texts) == 0 {
		return effect.Unclear(c.name + " runs statements that cannot be seen")
	}
	for _, text := range texts {
		if !inspectsSchema().MatchString(text) {
			worst = worst.Worse(sql.Classify(text))
		}
	}
	return worst
}

var (
	redisOptions = options.New(options.InOrder|options.WholeWords, "-c -3 -a= -h= -n= -p= -s= -u= -bigkeys -csv -json -no-auth-warning -no-raw -raw -scan -tls -count= -pass= -pattern= -user=")
	redisReads   = words.NewSet(`get mget getrange strlen keys scan info ping echo time type ttl pttl exists dbsize hget hmget hgetall hkeys hvals hlen hexists
		hscan lrange llen lindex smembers sismember scard sscan zrange zrevrange zrangebyscore zscore zcard zcount zscan xrange xrevrange xlen`)
	redisRemovals = words.NewSet("del unlink getdel flushall flushdb hdel srem zrem lrem ltrim xtrim xdel shutdown")
)

func redis(c call, line options.Line) effect.Effect {
	command := strings.ToLower(line.Operand(0))
	switch {
	case redisRemovals[command]:
		return effect.Destroy(c.name + " " + shown(strings.Join(line.Operands, " ")))
	case command == "":
		return changeIf(!line.Has("-scan", "-bigkeys"), c.name+" runs commands that cannot be seen")
	}
	return changeIf(!redisReads[command], c.name+" "+shown(command))
}
