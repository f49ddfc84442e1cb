package redact

import (
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/internal/lang/words"
)

// maxName is how much of the end of a name is looked at.
const maxName = 80

var (
	secretWords = words.NewSet(`password passwords passwd pwd pw pass passphrase passcode secret secrets credential credentials
		creds authorization auth bearer cookie cookies jwt dsn pat cvv cvc ssn otp psk mnemonic
		requirepass masterauth storepass keypass sshpass`)
	secretEndings = []string{"password", "passwd", "passphrase", "secret", "token", "apikey", "accesskey", "privatekey", "secretkey", "authkey"}
	// A key is a secret only if it is of one of these kinds, or is a variable such as STRIPE_KEY.
	keyKinds = words.NewSet(`api access private secret signing encryption master license licence ssh account service client app
		subscription admin shared preshared session hmac deploy consumer write role storage`)
	harmlessKeys = words.NewSet("primary foreign sort partition cache public unique range hash index object")
	pagingWords  = words.NewSet("page next prev continuation progress pagination cursor sync max")
	// A name that ends in one of these is a setting that concerns a secret, as in TOKEN_LIFETIME.
	settingEndings = words.NewSet(`name names id type file path dir sock count limit length size method methods mode backend backends
		provider providers scheme strategy algorithm policy required enabled disabled optional ttl timeout expiry expires expiration
		lifetime age days hours minutes seconds ms attempts rounds endpoint host port domain issuer audience scope scopes user username
		label prompt message error hint placeholder field column class classes model validators regex pattern secure samesite httponly`)
	flagBeginnings = words.NewSet("is has needs should")

	// These values are settings or types, whatever they are called.
	settingValues = words.NewSet(`true false yes no on off none null nil undefined 0 1 enabled disabled required optional always never
		basic bearer digest oauth oauth2 oidc ldap saml trust md5 scram-sha-256 include omit same-origin
		string str int bool boolean number bytes any object text await new not read write`)
)

// Name reports whether a key, variable, flag or header of this name holds a secret.
func Name(name string) bool {
	name = name[max(0, len(name)-maxName):]
	parts := words.Split(name)
	if len(parts) == 0 || settingEndings[parts[len(parts)-1]] || len(parts) > 1 && flagBeginnings[parts[0]] {
		return false
	}
	// AUTH_URL says where to log in. A password inside it is found by its place.
	if last := parts[len(parts)-1]; (last == "url" || last == "uri") && !slices.Contains(parts, "secret") {
		return false
	}
	previous := ""
	for _, word := range parts {
		word = strings.TrimRight(word, "0123456789")
		switch {
		case word == "token" && pagingWords[previous]:
		case secretWords[word], word == "number" && previous == "card":
			return true
		case slices.ContainsFunc(secretEndings, func(end string) bool { return strings.HasSuffix(word, end) }):
			return true
		case word == "key" && keyKinds[previous]:
			return true
		case word == "key" && previous != "" && !harmlessKeys[previous] && name == strings.ToUpper(name):
			return true
		}
		previous = word
	}
	return false
}

// namesSetting reports whether a name is that of a setting, even inside an object of secrets.
func namesSetting(name string) bool {
	parts := words.Split(name[max(0, len(name)-maxName):])
	return len(parts) > 0 && settingEndings[parts[len(parts)-1]]
}

// isSetting reports whether a value is a flag or the like, which no name makes a secret.
func isSetting(value string) bool { return len(value) < 16 && settingValues[strings.ToLower(value)] }
