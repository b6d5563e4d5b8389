package tomlfile

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/names"
)

// assign is here, and not left to the TOML library, for its messages: that one
// speaks of Go types, and suggests no key.
func (f File) assign(key string, target reflect.Value, value any) error {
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

func (f File) assignList(key string, target reflect.Value, value any) error {
	list, ok := value.([]any)
	if !ok && target.Type().Elem().Kind() == reflect.Struct {
		return f.mismatch(key, "a list of tables, each under [["+plain(key)+"]] with double brackets", value)
	}
	if !ok {
		list = []any{value}
	}
	target.Set(reflect.MakeSlice(target.Type(), len(list), len(list)))
	for i, item := range list {
		if err := f.assign(join(key, i), target.Index(i), item); err != nil {
			return err
		}
	}
	return nil
}

func (f File) assignTable(table string, target reflect.Value, given map[string]any) error {
	line := func(name string) int { return f.lines[strings.ToLower(join(table, name))] }
	inFileOrder := slices.SortedFunc(maps.Keys(given), func(a, b string) int { return cmp.Or(line(a)-line(b), strings.Compare(a, b)) })
	if target.Kind() == reflect.Map {
		target.Set(reflect.MakeMap(target.Type()))
		for _, name := range inFileOrder {
			item := reflect.New(target.Type().Elem()).Elem()
			if err := f.assign(join(table, name), item, given[name]); err != nil {
				return err
			}
			target.SetMapIndex(reflect.ValueOf(name), item)
		}
		return nil
	}
	var known []string
	fields := map[string][]int{}
	for _, field := range reflect.VisibleFields(target.Type()) {
		if name := field.Tag.Get("toml"); name != "" {
			known, fields[name] = append(known, name), field.Index
		}
	}
	spelling := map[string]string{}
	for _, name := range inFileOrder {
		key, lower := join(table, name), strings.ToLower(name)
		switch {
		case fields[lower] == nil:
			where := "before the first table"
			if table != "" {
				where = "in [" + plain(table) + "]"
			}
			return f.Faultf(key, names.Suggest(name, known), "unknown key %s %s", names.Quote(name), where)
		case spelling[lower] != "":
			return f.Faultf(key, "keep one of them", "%q and %q are the same key", spelling[lower], name)
		}
		spelling[lower] = name
		if err := f.assign(key, target.FieldByIndex(fields[lower]), given[name]); err != nil {
			return err
		}
	}
	return nil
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
