// Command files does what each line of its input says, and prints how that went.
package main

import (
	"bufio"
	"fmt"
	"os"
	"strings"
	"time"
)

func main() {
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		words := append(strings.Fields(lines.Text()), "", "")
		if got, err := do(words[0], words[1], words[2]); err != nil {
			fmt.Println("refused")
		} else {
			fmt.Println(strings.TrimSpace("ok " + got))
		}
	}
}

func do(verb, path, other string) (got string, err error) {
	switch verb {
	case "read":
		content, err := os.ReadFile(path)
		return string(content), err
	case "write":
		err = os.WriteFile(path, []byte(other), 0o644)
	case "append":
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
		if err == nil {
			_, err = file.WriteString(other)
			file.Close()
		}
		return "", err
	case "list":
		entries, err := os.ReadDir(path)
		for _, entry := range entries {
			got += entry.Name() + " "
		}
		return got, err
	case "stat":
		_, err = os.Stat(path)
	case "readlink":
		return os.Readlink(path)
	case "mkdir":
		err = os.MkdirAll(path, 0o755)
	case "rename":
		err = os.Rename(path, other)
	case "remove":
		err = os.RemoveAll(path)
	case "touch":
		err = os.Chtimes(path, time.Unix(1, 0), time.Unix(1, 0))
	case "symlink":
		err = os.Symlink(path, other)
	case "link":
		err = os.Link(path, other)
	case "hoard":
		var held []*os.File
		for file, err := os.Open(path); err == nil; file, err = os.Open(path) {
			held = append(held, file)
		}
		got = fmt.Sprint(len(held) <= 64 && len(held) > 60)
	case "env":
		got = strings.Join(os.Environ(), " ")
	}
	return got, err
}
