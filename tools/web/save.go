package web

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"

	"github.com/edgeclaw/edgeclaw/tools"
)

// save writes the file only once all of it has come.
func (f *family) save(ctx context.Context, x exchange, path string) (result fetchResult, err error) {
	if x.method == http.MethodHead {
		return result, tools.Errorf(tools.InvalidArgs, "HEAD brings nothing to save").WithHint(`leave out "method"`)
	}
	if err := f.workspace.CheckWrite(path); err != nil { // a bad path should not cost a download
		return result, err
	}
	spool, err := f.newSpool()
	if err != nil {
		return result, err
	}
	defer spool.Close()
	x.header.Set("Accept-Encoding", "identity") // or a .tar.gz that is labelled as gzip would be unpacked
	var a answer
	var size int64
	hash := sha256.New()
	err = x.send(ctx, f.guard, func(response *http.Response) (err error) {
		var body io.Reader
		if a, body, err = sniff(response); err != nil || a.status/100 != 2 || a.size > maxFile {
			return err
		}
		size, err = io.Copy(io.MultiWriter(spool, hash), io.LimitReader(body, maxFile+1))
		if _, local := errors.AsType[*fs.PathError](err); local {
			return cannotKeep(err)
		}
		return broken(response, err)
	})
	switch {
	case err != nil:
		return result, err
	case a.status/100 != 2:
		return result, a.refusal()
	case max(size, a.size) > maxFile:
		return result, tools.Errorf(tools.TooLarge, "the file is larger than the limit of %d MiB", maxFile>>20).WithHint("copy it into the workspace another way")
	}
	result = fetchResult{a.describe(), path, fmt.Sprintf("%x", hash.Sum(nil))}
	result.Binary, result.Bytes, result.TotalBytes = a.binary, int(size), size
	if !a.binary && a.isHTML(string(a.start)) {
		result.Note = "what was saved is a web page"
	}
	return result, f.workspace.WriteFrom(path, io.NewSectionReader(spool, 0, size))
}

func cannotKeep(err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	return tools.Errorf(tools.Failed, "the download cannot be kept in the workspace: %v", err).
		WithHint("check that its disk is writable, and has room for the file twice")
}
