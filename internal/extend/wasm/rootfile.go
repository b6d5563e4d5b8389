package wasm

import (
	"io"
	"io/fs"
	"os"

	wasifs "github.com/tetratelabs/wazero/experimental/sys"
	"github.com/tetratelabs/wazero/sys"
)

// rootFile is a regular file or a folder that a module has opened.
type rootFile struct {
	fs      *rootFS
	path    string
	file    *os.File
	info    fs.FileInfo
	appends bool
}

func (f *rootFile) Dev() (uint64, wasifs.Errno)      { return sys.NewStat_t(f.info).Dev, 0 }
func (f *rootFile) Ino() (sys.Inode, wasifs.Errno)   { return sys.NewStat_t(f.info).Ino, 0 }
func (f *rootFile) IsDir() (bool, wasifs.Errno)      { return f.info.IsDir(), 0 }
func (f *rootFile) Stat() (sys.Stat_t, wasifs.Errno) { return described(f.file.Stat()) }
func (f *rootFile) Truncate(size int64) wasifs.Errno { return errno(f.file.Truncate(size)) }
func (f *rootFile) Sync() wasifs.Errno               { return errno(f.file.Sync()) }
func (f *rootFile) Datasync() wasifs.Errno           { return f.Sync() }
func (f *rootFile) IsAppend() bool                   { return f.appends }

func (f *rootFile) SetAppend(enable bool) wasifs.Errno {
	if enable != f.appends {
		return wasifs.ENOTSUP
	}
	return 0
}

func (f *rootFile) Read(buffer []byte) (int, wasifs.Errno)  { return counted(f.file.Read(buffer)) }
func (f *rootFile) Write(buffer []byte) (int, wasifs.Errno) { return counted(f.file.Write(buffer)) }

func (f *rootFile) Pread(buffer []byte, offset int64) (int, wasifs.Errno) {
	return counted(f.file.ReadAt(buffer, offset))
}

func (f *rootFile) Pwrite(buffer []byte, offset int64) (int, wasifs.Errno) {
	return counted(f.file.WriteAt(buffer, offset))
}

// offset keeps vet from taking Seek for a faulty io.Seeker.
type offset = int64

func (f *rootFile) Seek(to offset, whence int) (int64, wasifs.Errno) {
	if f.info.IsDir() && (to != 0 || whence != io.SeekStart) {
		return 0, wasifs.EISDIR
	}
	position, err := f.file.Seek(to, whence)
	return position, errno(err)
}

func (f *rootFile) Readdir(count int) ([]wasifs.Dirent, wasifs.Errno) {
	infos, err := f.file.Readdir(count)
	entries := make([]wasifs.Dirent, len(infos))
	for i, info := range infos {
		entries[i] = wasifs.Dirent{Name: info.Name(), Ino: sys.NewStat_t(info).Ino, Type: info.Mode().Type()}
	}
	return entries, errno(err)
}

func (f *rootFile) Utimens(accessed, modified int64) wasifs.Errno {
	return f.fs.Utimens(f.path, accessed, modified)
}

func (f *rootFile) Close() wasifs.Errno {
	err := f.file.Close()
	if err == nil {
		f.fs.open--
	}
	return errno(err)
}

func counted(count int, err error) (int, wasifs.Errno) { return count, errno(err) }
