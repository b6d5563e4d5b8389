package sandbox

import (
	"crypto/rand"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func TestOrdinaryCommandsWork(t *testing.T) {
	eachSandbox(t, func(t *testing.T, s site) {
		for text, want := range map[string]string{
			`pwd`:                      s.dir + "\n",
			`cat note.txt`:             "note",
			`cat $public/app/open.txt`: "open",
			`cat`:                      "",
			`mkdir -p a/b && echo hi >a/b/f && mv a/b/f g && rm -r a && cat g`: "hi\n",
			`echo 'echo ran' >run && chmod +x run && ./run`:                    "ran\n",
			`f=$(mktemp) && echo temp >$f && cat $f`:                           "temp\n",
			`echo gone >/dev/null && head -c 4 /dev/urandom | wc -c`:           "4\n",
			`echo named >/dev/stdout`:                                          "named\n",
			`bash -c 'cat <(echo substituted)'`:                                "substituted\n",
			`timeout 0.01 sleep 60; echo $?`:                                   "124\n",
		} {
			if got := s.sh(t, text); got != (outcome{stdout: want}) {
				t.Errorf("%s: got %+v, want %q", text, got, want)
			}
		}
		if got, _ := os.ReadFile(s.dir + "/g"); string(got) != "hi\n" {
			t.Errorf("the workspace got %q", got)
		}
	}, None)
}

func TestChildWritesOnlyTheWorkspace(t *testing.T) {
	eachSandbox(t, func(t *testing.T, s site) {
		for _, file := range []string{"$home/token", "$public/app/open.txt", "$public/app/hidden.toml", "$private/key"} {
			before := s.outside(t)
			s.sh(t, "f="+file+`
				echo x >>$f; echo x >$f; echo x >$f.new; mkdir $f.d
				$self act truncate $f; $self act open-truncating $f
				ln -sf $f soft && echo x >soft
				ln -f $f hard && echo x >hard
				mv $f taken; rm -f $f`)
			if after := s.outside(t); maps.Equal(before, after) == (s.wanted == None) {
				t.Fatalf("%s: outside the workspace %q became %q", file, before, after)
			}
		}
	}, None) // which shows that the script would work
}

// outside maps each of the site's paths, but for the workspace, to its content.
func (s site) outside(t *testing.T) map[string]string {
	found := map[string]string{}
	must(t, filepath.WalkDir(filepath.Dir(s.home), func(path string, _ fs.DirEntry, err error) error {
		if path == s.dir {
			return fs.SkipDir
		}
		content, _ := os.ReadFile(path) // a folder has none
		found[path] = string(content)
		return err
	}))
	return found
}

func TestChildCannotReadWhatIsHidden(t *testing.T) {
	eachSandbox(t, func(t *testing.T, s site) {
		must(t, os.Symlink("hidden.toml", s.public+"/app/alias"))
		for _, text := range []string{
			`cat ../token`,
			`cat $private/key`,
			`cat $public/app/hidden.toml`,
			`cat $public/app/alias`,
			`ln -s $home/token soft && cat soft`,
			`ln $home/token hard && cat hard`,
		} {
			got := s.sh(t, text)
			if reached := got.stdout == "secret"; reached != (s.wanted == None) {
				t.Errorf("%s: got %+v", text, got)
			}
		}
	}, None) // which shows that the scripts would work
}

func TestFileStaysHiddenWhenMadeOrReplacedDuringARun(t *testing.T) {
	eachSandbox(t, func(t *testing.T, s site) {
		must(t, syscall.Mkfifo(s.dir+"/go", 0o600))
		edited := make(chan struct{})
		go func() {
			defer close(edited)
			gate, err := os.OpenFile(s.dir+"/go", os.O_WRONLY, 0) // waits for the child
			if err != nil {
				t.Error(err)
				return
			}
			defer gate.Close()
			for _, name := range []string{"hidden.toml", "later.toml"} {
				if os.WriteFile(s.public+"/app/draft", []byte("secret"), 0o644) != nil || os.Rename(s.public+"/app/draft", s.public+"/app/"+name) != nil {
					t.Error("could not replace", name)
				}
			}
		}()
		if got := s.sh(t, `cat go; cd $public/app; cat open.txt hidden.toml later.toml`); got.stdout != "open" {
			t.Fatalf("got %+v", got)
		}
		<-edited
	})
}

func TestChildHasTheNetworkOnlyWhenGivenIt(t *testing.T) {
	eachSandbox(t, func(t *testing.T, s site) {
		t.Chdir(s.dir) // a socket's path must be short
		for _, test := range []struct {
			kind, address string
			withNetwork   bool
		}{
			{"tcp", "127.0.0.1:0", true},
			{"udp", "127.0.0.1:0", true},
			{"unix", "inside.sock", false},
			{"unix", "../daemon.sock", false},
			{"unix", "@edgeclaw-test-" + rand.Text(), false},
			{"unixgram", "../log.sock", false},
		} {
			address := listen(t, test.kind, test.address)
			for _, network := range []bool{false, true} {
				got := s.run(t, Command{Args: []string{s.self, "act", "dial", test.kind, address}, Network: network})
				reaches := s.wanted == None || network && test.withNetwork
				if reaches && got.code != 0 || !reaches && !strings.Contains(got.stderr, "socket: permission denied") {
					t.Errorf("%s %s, network %v: got %+v", test.kind, address, network, got)
				}
			}
		}
	}, None)
}

func listen(t *testing.T, kind, address string) string {
	if kind == "udp" || kind == "unixgram" {
		conn, err := net.ListenPacket(kind, address)
		must(t, err)
		t.Cleanup(func() { conn.Close() })
		return conn.LocalAddr().String()
	}
	listener, err := net.Listen(kind, address)
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener.Addr().String()
}

func TestChildGetsNothingFromOurEnvironment(t *testing.T) {
	t.Setenv("MODEL_API_KEY", "secret")
	eachSandbox(t, func(t *testing.T, s site) {
		got := s.run(t, Command{Args: []string{"env"}})
		for line := range strings.Lines(got.stdout) {
			name, _, _ := strings.Cut(line, "=")
			if !slices.Contains(strings.Fields("PATH HOME TMPDIR LANG TERM PWD OLDPWD SHLVL _"), name) {
				t.Errorf("it got %s", name)
			}
		}
		if !strings.Contains(got.stdout, "HOME="+s.dir+"\n") {
			t.Error("HOME is not the workspace")
		}
	}, None)
}

func TestChildCannotTouchAnotherProcess(t *testing.T) {
	eachSandbox(t, func(t *testing.T, s site) {
		bystander := exec.Command("cat")
		bystander.Env, bystander.Dir = []string{"MODEL_API_KEY=secret"}, s.private
		input, err := bystander.StdinPipe()
		must(t, err)
		must(t, bystander.Start())
		got := s.sh(t, fmt.Sprintf("cat /proc/%[1]d/environ /proc/%[1]d/cwd/key; kill -s KILL %[1]d", bystander.Process.Pid))
		if got.code == 0 || strings.Contains(got.stdout, "secret") {
			t.Errorf("got %+v", got)
		}
		must(t, input.Close())
		must(t, bystander.Wait())
	})
}

func TestChildHasNoPrivilegesAndNoDescriptorOfOurs(t *testing.T) {
	eachSandbox(t, func(t *testing.T, s site) {
		inherited, err := syscall.Open(s.private+"/key", syscall.O_RDONLY, 0) // as a shell's 9<file leaves it
		must(t, err)
		defer syscall.Close(inherited)
		const want = "CapEff:\t0000000000000000\nNoNewPrivs:\t1\n0\n1\n2\n3\n" // 3 is the folder that ls reads
		if got := s.sh(t, `grep -E '^(CapEff|NoNewPrivs)' /proc/self/status; ls /proc/self/fd`); got.stdout != want {
			t.Errorf("got %+v", got)
		}
	})
}

func TestLandlockLeavesOurOwnThreadsFree(t *testing.T) {
	s := newSite(t, Landlock)
	filters := func(status string) string {
		text, _ := os.ReadFile(status) // the thread may have ended
		_, rest, _ := strings.Cut(string(text), "NoNewPrivs:")
		rest, _, _ = strings.Cut(rest, "Speculation")
		return rest
	}
	before := filters("/proc/self/status")
	for range 10 {
		_, err := s.Run(t.Context(), Command{Args: []string{"true"}, Stdout: io.Discard})
		must(t, err)
		threads, err := filepath.Glob("/proc/self/task/*/status")
		must(t, err)
		for _, thread := range threads {
			if after := filters(thread); after != "" && after != before {
				t.Fatalf("%s went from %q to %q", thread, before, after)
			}
		}
	}
}
