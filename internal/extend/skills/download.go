package skills

import (
	"archive/tar"
	"archive/zip"
	"cmp"
	"compress/bzip2"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/edgeclaw/edgeclaw/internal/download"
	"github.com/edgeclaw/edgeclaw/internal/netguard"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	maxUnpackedBytes = 512 << 20
	maxUnpackedFiles = 10_000
)

// download unpacks a recipe's file under dir, whatever folder the recipe asks for, and
// links its programs into bin.
func (l *Library) download(ctx context.Context, s step, dir, scratch string, private bool) error {
	file, err := os.CreateTemp(scratch, "")
	if err != nil {
		return err
	}
	defer file.Close()
	name, err := fetchFile(ctx, netguard.Guard{AllowPrivate: private, Proxy: l.options().Proxy}, s.recipe, file)
	if err != nil {
		return err
	}
	staged := &stage{
		dir: file.Name() + ".unpacked", bytes: maxUnpackedBytes, files: maxUnpackedFiles,
		tooLarge: tools.Errorf(tools.TooLarge, "a download may unpack to %d files and %d MiB", maxUnpackedFiles, maxUnpackedBytes>>20).WithHint("install it yourself"),
	}
	if err := unpack(file, name, s, staged); err != nil {
		return fmt.Errorf("cannot unpack %s: %w", name, err)
	}
	// An earlier installer may have left links in dir, so it is reached through a root.
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	folder := "download-" + slug(name)
	if err := cmp.Or(root.RemoveAll(folder), root.MkdirAll("bin", 0o755), os.Rename(staged.dir, filepath.Join(dir, folder))); err != nil {
		return err
	}
	return fs.WalkDir(root.FS(), folder, func(found string, e fs.DirEntry, err error) error {
		if err != nil || e.IsDir() || !slices.Contains(s.Bins, e.Name()) {
			return err
		}
		link := path.Join("bin", e.Name())
		if target, _ := root.Readlink(link); strings.HasPrefix(target, "../"+folder+"/bin/") { // and not a namesake, such as its completions
			return nil
		}
		return cmp.Or(root.Chmod(found, 0o755), root.RemoveAll(link), root.Symlink("../"+found, link))
	})
}

func fetchFile(ctx context.Context, guard netguard.Guard, r recipe, to io.Writer) (name string, _ error) {
	address, err := netguard.Parse(r.url)
	if err != nil {
		return "", err
	}
	client, hash := guard.Client(), sha256.New()
	defer client.CloseIdleConnections()
	header := http.Header{"User-Agent": {"edgeclaw"}, "Accept-Encoding": {"identity"}}
	err = exchange(ctx, client, http.MethodGet, address, header, "", func(response *http.Response) error {
		if response.StatusCode != http.StatusOK {
			return tools.Errorf(tools.Failed, "the server answered %d %s", response.StatusCode, http.StatusText(response.StatusCode)).WithHint("update the skill")
		}
		return copyLimited(io.MultiWriter(to, hash), response.Body, new(atomic.Int64))
	})
	if err != nil {
		return "", fmt.Errorf("%s: %w", netguard.Redact(address), netguard.Explain(err))
	}
	if sum := fmt.Sprintf("%x", hash.Sum(nil)); r.sha256 != "" && sum != r.sha256 {
		return "", tools.Errorf(download.WrongHash, "the download's sha256 is %s, which is not the recipe's", sum).WithHint("try again, or update the skill")
	}
	return path.Base("download/" + address.Path), nil
}

func unpack(file *os.File, name string, s step, to *stage) error {
	size, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	content := io.NewSectionReader(file, 0, size)
	// strip drops the first folders of a name, and is false if nothing is left.
	strip := func(name string) (string, bool) {
		parts := strings.Split(path.Clean(name), "/")
		return strings.Join(parts[min(s.recipe.strip, len(parts)):], "/"), len(parts) > s.recipe.strip
	}
	format := "." + cmp.Or(s.recipe.archive, strings.ToLower(name))
	is := func(endings ...string) bool {
		return slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(format, ending) })
	}
	switch {
	case is(".zip"):
		return unzip(content, strip, to)
	case is(".tar.gz", ".tgz"):
		inflated, err := gzip.NewReader(content)
		if err != nil {
			return err
		}
		return untar(inflated, strip, to)
	case is(".tar.bz2"):
		return untar(bzip2.NewReader(content), strip, to)
	case is(".tar"):
		return untar(content, strip, to)
	case s.recipe.archive != "" && s.recipe.archive != "raw", s.recipe.archive == "" && is(".xz", ".gz", ".zst", ".7z", ".deb"):
		return tools.Errorf(tools.Unavailable, "edgeclaw unpacks zip, tar, tar.gz and tar.bz2").WithHint("install it yourself")
	case len(s.Bins) == 1:
		name = s.Bins[0]
	}
	return to.write(name, true, content)
}

func untar(content io.Reader, strip func(string) (string, bool), to *stage) error {
	archive := tar.NewReader(io.LimitReader(content, 2*maxUnpackedBytes))
	var links [][2]string
	for len(links) <= maxUnpackedFiles {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			for _, link := range links {
				if _, err := to.copyLink(link[0], link[1]); err != nil {
					return err
				}
			}
			return nil
		}
		if err != nil {
			return err
		}
		switch name, kept := strip(header.Name); {
		case kept && header.Typeflag == tar.TypeSymlink:
			links = append(links, [2]string{name, header.Linkname})
		case kept && header.Typeflag == tar.TypeReg:
			if err := to.write(name, header.Mode&0o100 != 0, archive); err != nil {
				return err
			}
		}
	}
	return to.tooLarge
}

func unzip(content *io.SectionReader, strip func(string) (string, bool), to *stage) error {
	archive, err := zip.NewReader(content, content.Size())
	if err != nil {
		return err
	}
	for _, file := range archive.File {
		name, kept := strip(file.Name)
		if !kept || !file.Mode().IsRegular() {
			continue
		}
		inflated, err := file.Open()
		if err != nil {
			return err
		}
		if err := cmp.Or(to.write(name, file.Mode()&0o100 != 0, inflated), inflated.Close()); err != nil {
			return err
		}
	}
	return nil
}
