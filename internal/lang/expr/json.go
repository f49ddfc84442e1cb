package expr

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"github.com/go-json-experiment/json/jsontext"
)

// Null is CEL's null.
var Null Value = types.NullValue

// String returns s as a Value.
func String(s string) Value { return types.String(s) }

// Strings returns a list of strings as a Value.
func Strings(list []string) Value { return types.NewStringList(types.DefaultTypeAdapter, list) }

// Object returns a map as a Value.
func Object(members Vars) Value {
	entries := make(map[ref.Val]ref.Val, len(members))
	for name, value := range members {
		entries[types.String(name)] = value
	}
	return types.NewRefValMap(types.DefaultTypeAdapter, entries)
}

// FromJSON returns a JSON value as a Value; "" is null. What is not JSON
// becomes an error value, which fails the expression that uses it.
func FromJSON(raw string) Value { return parse(raw, number) }

// Rounded is FromJSON for values that are only compared. Its numbers are CEL's
// own, which every operator takes on either side.
func Rounded(raw string) Value {
	return parse(raw, func(digits string) Value {
		value := number(digits)
		if long, ok := value.(exact); ok {
			return long.Double
		}
		return value
	})
}

func parse(raw string, number func(string) Value) Value {
	if raw == "" {
		return Null
	}
	// From a bytes.Buffer the decoder reads in place. From any other reader it grows a copy.
	decoder := jsontext.NewDecoder(bytes.NewBufferString(raw), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	value, err := decode(decoder, number)
	if err != nil {
		return types.NewErr("the text is not JSON: %v", err)
	}
	return value
}

func decode(d *jsontext.Decoder, number func(string) Value) (Value, error) {
	token, err := d.ReadToken()
	if err != nil {
		return nil, err
	}
	switch kind := token.Kind(); kind {
	case '"':
		return types.String(token.String()), nil
	case '0':
		return number(token.String()), nil
	case 't', 'f':
		return types.Bool(token.Bool()), nil
	case '[', '{':
		var items []ref.Val
		for d.PeekKind() != ']' && d.PeekKind() != '}' {
			item, err := decode(d, number)
			if err != nil {
				return nil, err
			}
			items = append(items, item)
		}
		if _, err := d.ReadToken(); err != nil || kind == '[' {
			return List(items), err
		}
		var members Members
		for pair := range slices.Chunk(items, 2) {
			members.Set(pair[0], pair[1])
		}
		return members.Map(), nil
	}
	return Null, nil
}

// exact is a number that CEL's own types would round. It compares as a double,
// and is written back with the digits that it came with.
type exact struct {
	types.Double
	digits string
}

func number(digits string) Value {
	if n, err := strconv.ParseInt(digits, 10, 64); err == nil {
		return types.Int(n)
	}
	f, _ := strconv.ParseFloat(digits, 64) // out of range gives an infinity, which compares rightly
	if strconv.FormatFloat(f, 'f', -1, 64) == digits {
		return types.Double(f)
	}
	return exact{types.Double(f), digits}
}

// ToJSON returns v as JSON. Keys are sorted, so that equal values give equal text, except within a value from [InOrder].
func ToJSON(v Value) (string, error) {
	out, err := encode(nil, v)
	return string(out), err
}

func encode(out []byte, v Value) (_ []byte, err error) {
	switch v := v.(type) {
	case types.Null:
		return append(out, "null"...), nil
	case types.String:
		return jsontext.AppendQuote(out, string(v))
	case types.Bool, types.Int, types.Uint:
		return fmt.Append(out, v.Value()), nil
	case exact:
		return append(out, v.digits...), nil
	case types.Double:
		if math.IsInf(float64(v), 0) || math.IsNaN(float64(v)) {
			return nil, errors.New("the value is not a finite number")
		}
		return strconv.AppendFloat(out, float64(v), 'f', -1, 64), nil
	case traits.Mapper:
		return encodeMap(out, v)
	case traits.Lister:
		out = append(out, '[')
		for i, item := range Items(v) {
			if i > 0 {
				out = append(out, ',')
			}
			if out, err = encode(out, item); err != nil {
				return nil, err
			}
		}
		return append(out, ']'), nil
	}
	return nil, fmt.Errorf("a %s cannot be written as JSON", v.Type().TypeName())
}

func encodeMap(out []byte, m traits.Mapper) (_ []byte, err error) {
	keys := Items(m)
	if slices.ContainsFunc(keys, func(key Value) bool { return key.Type() != types.StringType }) {
		return nil, errors.New("a map's keys must be strings")
	}
	if o, isObject := m.(*object); !isObject || !o.writtenInOrder {
		sortKeys(keys)
	}
	out = append(out, '{')
	for i, key := range keys {
		if i > 0 {
			out = append(out, ',')
		}
		if out, err = encode(out, key); err != nil {
			return nil, err
		}
		if out, err = encode(append(out, ':'), m.Get(key)); err != nil {
			return nil, err
		}
	}
	return append(out, '}'), nil
}

// List returns items as a Value.
func List(items []Value) Value { return types.NewRefValList(types.DefaultTypeAdapter, items) }

// Items returns the elements of a list or the keys of a map. Null has none, and
// any other value stands for a list of itself.
func Items(v Value) (items []Value) {
	if o, isObject := v.(*object); isObject {
		return slices.Clone(o.keys)
	}
	iterable, ok := v.(traits.Iterable)
	if !ok && v != Null {
		return []Value{v}
	}
	if ok {
		for it := iterable.Iterator(); it.HasNext() == types.True; {
			items = append(items, it.Next())
		}
	}
	return items
}
