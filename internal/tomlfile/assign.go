package tomlfile

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/sorting"
)

// assigner fills Go values. That is not left to the TOML library, for its messages:
// that one speaks of Go types, and suggests no key.
type assigner struct {
	File
	structs map[reflect.Type]fields
	// locating is the second pass over a faulty file, which spells out each key and goes
	// in the file's order. That garbage would double the cost of a start.
	locating bool
}

func (f assigner) assign(key string, target reflect.Value, value any) error {
	given := reflect.ValueOf(value)
	switch kind := target.Kind(); {
	case target.Type() == reflect.TypeFor[time.Duration]():
		text, _ := value.(string)
		duration, err := time.ParseDuration(strings.ToLower(text))
		if err != nil || duration <= 0 {
			return f.mismatch(key, `a time with its unit, such as "30s" or "5m"`, value)
		}
		target.SetInt(int64(duration))
	case kind == reflect.Pointer:
		target.Set(reflect.New(target.Type().Elem()))
		return f.assign(key, target.Elem(), value)
	case kind == reflect.Struct, kind == reflect.Map:
		table, ok := value.(map[string]any)
		if !ok {
			return f.mismatch(key, "a table, under a [heading] or in { }", value)
		}
		return f.assignTable(key, target, table)
	case kind == reflect.Slice:
		return f.assignList(key, target, value)
	case target.CanInt(), target.CanUint():
		number, ok := value.(int64)
		if !ok || number < 0 || number >= 1<<32 || target.CanInt() && number >= 1<<31 {
			return f.mismatch(key, "a whole number with no quotes, not negative and within 32 bits", value)
		}
		target.Set(given.Convert(target.Type()))
	case kind == reflect.Interface, kind == given.Kind():
		target.Set(given.Convert(target.Type()))
	case kind == reflect.Bool:
		return f.mismatch(key, "true or false, with no quotes", value)
	default:
		return f.mismatch(key, "text in quotes", value)
	}
	return nil
}

func (f assigner) assignList(key string, target reflect.Value, value any) error {
	list, ok := value.([]any)
	if !ok && target.Type().Elem().Kind() == reflect.Struct {
		return f.mismatch(key, "a list of tables, each under [["+plain(key)+"]] with double brackets", value)
	}
	if !ok {
		list = []any{value}
	}
	target.Set(reflect.MakeSlice(target.Type(), len(list), len(list)))
	for i, item := range list {
		itemKey := ""
		if f.locating {
			itemKey = joinIndex(key, i)
		}
		if err := f.assign(itemKey, target.Index(i), item); err != nil {
			return err
		}
	}
	return nil
}

func (f assigner) assignTable(table string, target reflect.Value, given map[string]any) error {
	entries := f.entries(table, given)
	if target.Kind() == reflect.Map {
		target.Set(reflect.MakeMap(target.Type()))
		for _, e := range entries {
			item := reflect.New(target.Type().Elem()).Elem()
			if err := f.assign(e.key, item, given[e.name]); err != nil {
				return err
			}
			target.SetMapIndex(reflect.ValueOf(e.name), item)
		}
		return nil
	}
	fields := f.fieldsOf(target.Type())
	for i, e := range entries {
		field := slices.Index(fields.names, strings.ToLower(e.name))
		if field < 0 {
			where := "before the first table"
			if table != "" {
				where = "in [" + plain(table) + "]"
			}
			return f.Faultf(e.key, names.Suggest(e.name, fields.names), "unknown key %s %s", names.Quote(e.name), where)
		}
		for _, earlier := range entries[:i] {
			if strings.ToLower(earlier.name) == fields.names[field] {
				return f.Faultf(e.key, "keep one of them", "%q and %q are the same key", earlier.name, e.name)
			}
		}
		if err := f.assign(e.key, target.FieldByIndex(fields.indexes[field]), given[e.name]); err != nil {
			return err
		}
	}
	return nil
}

// entry is one key of a table: name alone, and key with its tables before it.
type entry struct {
	name, key string
	line      int
}

func (f assigner) entries(table string, given map[string]any) []entry {
	entries := make([]entry, 0, len(given))
	for name := range given {
		e := entry{name: name}
		if f.locating {
			e.key = join(table, name)
			e.line = f.line(e.key)
		}
		entries = append(entries, e)
	}
	if f.locating {
		sorting.Sort(entries, func(a, b entry) int { return cmp.Or(a.line-b.line, strings.Compare(a.name, b.name)) })
	}
	return entries
}

// fields are a struct's tagged ones.
type fields struct {
	names   []string
	indexes [][]int
}

func (f assigner) fieldsOf(goType reflect.Type) fields {
	found, known := f.structs[goType]
	if known {
		return found
	}
	for i := range goType.NumField() {
		field := goType.Field(i)
		if name := field.Tag.Get("toml"); name != "" {
			found.names, found.indexes = append(found.names, name), append(found.indexes, field.Index)
		} else if field.Anonymous {
			inner := f.fieldsOf(field.Type)
			found.names = append(found.names, inner.names...)
			for _, index := range inner.indexes {
				found.indexes = append(found.indexes, append([]int{i}, index...))
			}
		}
	}
	f.structs[goType] = found
	return found
}

// mismatch names the value's kind only, because the value may be a password.
func (f File) mismatch(key, wanted string, value any) error {
	kind := "a date"
	switch value.(type) {
	case string:
		kind = "this text"
	case int64, float64:
		kind = "this number"
	case bool:
		kind = fmt.Sprint(value)
	case []any:
		kind = "a list"
	case map[string]any:
		kind = "a table"
	}
	return f.Faultf(key, "it must be "+wanted, "%s cannot be %s", plain(key), kind)
}

// plain is a key as its author knows it, with no indexes.
func plain(key string) string {
	return strings.Join(slices.DeleteFunc(strings.Split(key, "."), func(part string) bool {
		_, err := strconv.Atoi(part)
		return err == nil
	}), ".")
}
