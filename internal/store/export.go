package store

import (
	"bufio"
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"time"
	"unicode"
	"unicode/utf8"

	bolt "go.etcd.io/bbolt"
)

// Export writes the state as one commit left it to path, as JSON with a record a line.
func (s *Store) Export(ctx context.Context, path string, replace bool) (Summary, error) {
	s.flush()
	summary, err := s.Check()
	if err != nil {
		return summary, err
	}
	summary.Path, summary.Records = path, 0
	err = s.writeOut(path, replace, func(file *os.File) error {
		out := exporter{Writer: bufio.NewWriter(writeUntil{ctx, file})}
		fmt.Fprintf(&out, `{"format":%d,"epoch":%d,"time":%q,"buckets":[`, summary.Format, summary.Epoch, time.Now().UTC().Format(time.RFC3339))
		err := s.View(func(tx *bolt.Tx) error {
			out.entries(tx.Cursor(), tx.Bucket)
			return nil
		})
		if err != nil {
			return err
		}
		fmt.Fprintln(&out, "]}")
		if err := out.Flush(); err != nil {
			return err
		}
		info, err := file.Stat()
		if err == nil {
			summary.Bytes, summary.Records = info.Size(), out.records
		}
		return err
	})
	return summary, err
}

// exporter leaves errors to Flush.
type exporter struct {
	*bufio.Writer
	records int
}

func (e *exporter) entries(cursor *bolt.Cursor, child func(name []byte) *bolt.Bucket) {
	separator := "\n"
	for key, value := cursor.First(); key != nil; key, value = cursor.Next() {
		fmt.Fprint(e, separator, "{")
		if separator = ",\n"; utf8.Valid(key) && !bytes.ContainsFunc(key, unicode.IsControl) {
			text, _ := json.Marshal(string(key))
			fmt.Fprintf(e, `"key":%s`, text)
		} else {
			e.binary("key_base64", key)
		}
		fmt.Fprint(e, ",")
		switch {
		case value == nil:
			bucket := child(key)
			fmt.Fprintf(e, `"sequence":%d,"records":[`, bucket.Sequence())
			e.entries(bucket.Cursor(), bucket.Bucket)
			fmt.Fprint(e, "]}")
			continue
		case json.Valid(value) && utf8.Valid(value) && len(bytes.TrimSpace(value)) == len(value):
			fmt.Fprintf(e, `"value":%s`, value)
		default:
			e.binary("value_base64", value)
		}
		fmt.Fprint(e, "}")
		e.records++
	}
}

func (e *exporter) binary(name string, data []byte) {
	fmt.Fprintf(e, `%q:"`, name)
	encoder := base64.NewEncoder(base64.StdEncoding, e)
	_, _ = encoder.Write(data)
	encoder.Close()
	fmt.Fprint(e, `"`)
}
