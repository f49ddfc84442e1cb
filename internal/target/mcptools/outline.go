package mcptools

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/internal/lang/words"
	"github.com/chronoguard/chronoguard/internal/text/plain"
	"github.com/chronoguard/chronoguard/internal/text/redact"
)

// An inverse carries a before-image, which may hold anything. So only the arguments
// that say where it goes are passed on to the audit log, whatever the others look like.

// placeWords end the name of such an argument.
var placeWords = words.NewSet("id ids name names path source destination key kind type version namespace context database collection table")

func namesPlace(key string, value gjson.Result) bool {
	parts := words.Split(key)
	isFlat := !value.IsObject() && !slices.ContainsFunc(value.Array(), func(item gjson.Result) bool { return item.Type == gjson.JSON })
	return isFlat && len(parts) > 0 && placeWords[parts[len(parts)-1]]
}

// outline returns the arguments of an inverse with each value that is restored replaced by its size.
func outline(arguments []byte) []byte {
	var members []string
	gjson.ParseBytes(arguments).ForEach(func(key, value gjson.Result) bool {
		shown := value.Raw
		if !namesPlace(key.Str, value) {
			shown = fmt.Sprintf(`{"bytes":%d}`, len(value.String()))
		}
		members = append(members, key.Raw+":"+shown)
		return true
	})
	return []byte("{" + strings.Join(members, ",") + "}")
}

// withoutValues takes those values out of a server's error, which may repeat them, and which the log has too.
func withoutValues(message string, arguments []byte) string {
	// A short value gives little away, and may be a word of the message itself.
	const shortest, maxRead = 6, 8 << 10
	message = plain.Head(message, maxRead)
	var take func(value gjson.Result)
	take = func(value gjson.Result) {
		if value.Type == gjson.String && strings.HasPrefix(value.Str, "{") && gjson.Valid(value.Str) {
			value = gjson.Parse(value.Str)
		}
		if value.Type != gjson.JSON && len(value.String()) >= shortest {
			message = strings.ReplaceAll(message, value.String(), redact.Mark)
		}
		if value.Type != gjson.JSON {
			return
		}
		value.ForEach(func(key, member gjson.Result) bool {
			if !namesPlace(key.Str, member) {
				take(member)
			}
			return true
		})
	}
	take(gjson.ParseBytes(arguments))
	return message
}
