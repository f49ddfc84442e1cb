package saga

import "strings"

// Names is a list of resources, such as paths. It is held as one text so that the structs which have one can be compared.
type Names string

// No name has a zero byte.
const nameSeparator = "\x00"

// NamesOf returns a list as Names.
func NamesOf(list []string) Names { return Names(strings.Join(list, nameSeparator)) }

// List returns the names.
func (n Names) List() []string {
	if n == "" {
		return nil
	}
	return strings.Split(string(n), nameSeparator)
}
