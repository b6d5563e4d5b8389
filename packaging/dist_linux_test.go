package packaging

import (
	"bytes"
	"debug/buildinfo"
	"debug/elf"
	"debug/macho"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

// built returns the one file in make dist's folder that fits the pattern.
func built(t *testing.T, pattern string) string {
	t.Helper()
	folder := os.Getenv("EDGECLAW_TEST_DIST")
	if folder == "" {
		t.Skip("make disttest runs this")
	}
	found, _ := filepath.Glob(filepath.Join(folder, pattern))
	if len(found) != 1 {
		testenv.Unsupported(t, "ARCHES left out "+pattern)
	}
	return found[0]
}

func hostPackage(t *testing.T) string { return built(t, "edgeclaw_*_"+runtime.GOARCH+".deb") }

func unpack(t *testing.T, deb string) string {
	folder := filepath.Join(t.TempDir(), "files")
	testenv.Run(t, ".", "dpkg-deb", "--raw-extract", deb, folder)
	return folder
}

// shell runs a script that may take longer than testenv.Run allows.
func shell(t *testing.T, dir, script string, args ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), "sh", append([]string{"-ec", script, "sh"}, args...)...)
	command.Dir = dir
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", script, args, err, output)
	}
	return string(output)
}

func mustBeTheDemo(t *testing.T, output string) {
	t.Helper()
	mustHold(t, output, "The old one is put back", "\nDone.")
}

func TestTheChecksumsCoverEveryFile(t *testing.T) {
	folder := filepath.Dir(built(t, "SHA256SUMS"))
	checked := testenv.Run(t, folder, "sha256sum", "--check", "--strict", "SHA256SUMS")
	files, _ := filepath.Glob(filepath.Join(folder, "edgeclaw*"))
	for _, file := range append(files, "LICENSES.txt") {
		mustHold(t, checked, filepath.Base(file)+": OK")
	}
}

func TestEachPackageHoldsAStaticBinaryThatPlaysTheDemo(t *testing.T) {
	for _, target := range []struct{ arch, debian, qemu, cpu string }{
		{"armv6", "armhf", "arm", "arm1176"},
		{"armv7", "armhf", "arm", "cortex-a7"},
		{"arm64", "arm64", "aarch64", "cortex-a53"},
		{"riscv64", "riscv64", "riscv64", "rv64"},
		{"amd64", "amd64", "x86_64", "qemu64"},
	} {
		t.Run(target.arch, func(t *testing.T) {
			deb := built(t, "edgeclaw_*_"+target.arch+".deb")
			files := unpack(t, deb)
			binary := filepath.Join(files, "usr/bin/edgeclaw")
			mustHold(t, testenv.Run(t, ".", "dpkg-deb", "--field", deb), "Architecture: "+target.debian+"\n")
			if !bytes.Equal(testenv.Read(t, binary), testenv.Read(t, built(t, "edgeclaw-linux-"+target.arch))) {
				t.Error("the package holds another binary")
			}
			program, err := elf.Open(binary)
			testenv.Must(t, err)
			defer program.Close()
			if program.Section(".interp") != nil || program.Section(".dynamic") != nil {
				t.Error("it is not static")
			}
			mustNameEveryModule(t, binary, filepath.Join(files, "usr/share/doc/edgeclaw/copyright"))
			qemu := testenv.Program(t, "qemu-"+target.qemu+"-static", "qemu-user-static")
			mustBeTheDemo(t, shell(t, t.TempDir(), `EDGECLAW_HOME=$PWD "$@" demo`, qemu, "-cpu", target.cpu, binary))
		})
	}
}

func mustNameEveryModule(t *testing.T, binary, licences string) {
	info, err := buildinfo.ReadFile(binary)
	testenv.Must(t, err)
	text := string(testenv.Read(t, licences))
	mustHold(t, text, string(testenv.Read(t, "../LICENSE")), "= "+info.GoVersion+": ")
	for _, module := range info.Deps {
		mustHold(t, text, "= "+module.Path+" "+module.Version+": ")
	}
}

func TestTheMacOSBinariesAreForTheirProcessors(t *testing.T) {
	for arch, cpu := range map[string]macho.Cpu{"arm64": macho.CpuArm64, "amd64": macho.CpuAmd64} {
		binary := built(t, "edgeclaw-macos-"+arch)
		program, err := macho.Open(binary)
		testenv.Must(t, err)
		if program.Close(); program.Cpu != cpu {
			t.Errorf("%s is for %v", binary, program.Cpu)
		}
		mustNameEveryModule(t, binary, built(t, "LICENSES.txt"))
	}
}

func TestACloneBuildsTheSameBytesAndPlaysTheDemo(t *testing.T) {
	first := hostPackage(t)
	t.Parallel()
	checkout, err := filepath.Abs("..")
	testenv.Must(t, err)
	buildInAClone := func(settings string) (clone string) {
		clone = filepath.Join(t.TempDir(), "a clone")
		shell(t, ".", settings+`; git clone -q "file://$1" "$2"; make -C "$2" dist ARCHES="$3"`, checkout, clone, runtime.GOARCH)
		return clone
	}
	clone := buildInAClone("umask 077; export TZ=Pacific/Kiritimati LC_ALL=C.UTF-8 GOAMD64=v3 GOFLAGS=-tags=other SOURCE_DATE_EPOCH=1")
	folder := filepath.Dir(first)
	if strings.Contains(filepath.Base(first), "+dirty") { // no clone has those edits
		folder = filepath.Join(buildInAClone("umask 002"), "dist")
	}
	files, _ := filepath.Glob(filepath.Join(clone, "dist/edgeclaw*"))
	if len(files) != 2 {
		t.Fatalf("the clone built %q", files)
	}
	for _, file := range files {
		if !bytes.Equal(testenv.Read(t, file), testenv.Read(t, filepath.Join(folder, filepath.Base(file)))) {
			t.Errorf("%s differs", filepath.Base(file))
		}
	}
	mustBeTheDemo(t, shell(t, t.TempDir(), `EDGECLAW_HOME=$PWD make -C "$1" demo`, clone))
}

func TestLintianHasNoWarning(t *testing.T) {
	deb := hostPackage(t)
	t.Parallel()
	shell(t, t.TempDir(), `"$1" --no-cfg --allow-root --fail-on error,warning "$2"`, testenv.Program(t, "lintian", "lintian"), deb)
}

func TestTheManPageAndCompletionsWork(t *testing.T) {
	files := unpack(t, hostPackage(t))
	t.Parallel()
	const path = `export PATH="$PWD/usr/bin:$PATH" HOME="$PWD" EDGECLAW_HOME="$PWD/home"; `
	t.Run("man", func(t *testing.T) {
		const render = `LC_ALL=C.UTF-8 MANWIDTH=80 "$1" --warnings=w -l usr/share/man/man1/edgeclaw.1.gz`
		man := testenv.Program(t, "man", "man-db")
		if warnings := shell(t, files, render+" >page", man); warnings != "" {
			t.Error(warnings)
		}
		page := string(testenv.Read(t, filepath.Join(files, "page")))
		mustHold(t, page, "edgeclaw peripheral flash [BOARD] (FILE", "--expect", "--json", "/var/lib/edgeclaw")
		// Completion is another way to the same tree.
		for _, name := range regexp.MustCompile(`(?m)^(\w+)\t`).FindAllStringSubmatch(shell(t, files, path+`edgeclaw __complete ""`), -1) {
			if name[1] != "help" {
				mustHold(t, page, "\n   edgeclaw "+name[1]+"\n")
			}
		}
	})
	t.Run("bash", func(t *testing.T) {
		library := testenv.File(t, "/usr/share/bash-completion/bash_completion", "bash-completion")
		mustHold(t, shell(t, files, path+`bash -c "$1" bash "$2"`, `. "$1"; . usr/share/bash-completion/completions/edgeclaw
			COMP_LINE="edgeclaw peripheral roll" COMP_WORDS=(edgeclaw peripheral roll) COMP_CWORD=2 COMP_POINT=24
			__start_edgeclaw; echo "${COMPREPLY[@]}"`, library), "rollback")
	})
	t.Run("zsh", func(t *testing.T) {
		mustHold(t, shell(t, files, path+`"$1" -fc "$2"`, testenv.Program(t, "zsh", "zsh"),
			`fpath=($PWD/usr/share/zsh/vendor-completions $fpath); autoload compinit; compinit -uD
			autoload +X $_comps[edgeclaw]; functions _edgeclaw`), "__complete")
	})
	t.Run("fish", func(t *testing.T) {
		mustHold(t, shell(t, files, path+`"$1" --no-config -c "$2"`, testenv.Program(t, "fish", "fish"),
			`source usr/share/fish/vendor_completions.d/edgeclaw.fish; complete -C "edgeclaw peripheral roll"`), "rollback")
	})
}
