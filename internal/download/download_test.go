package download

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/netguard"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

type answers = []http.HandlerFunc

func TestTheFileArrivesOverABadNetwork(t *testing.T) {
	data := file(1)
	good := whole(data)
	for name, test := range map[string]struct {
		answers answers
		ranges  string
		waited  time.Duration
	}{
		"no trouble":               {answers{good}, "", 0},
		"drops":                    {answers{dropAfter(40_000, good)}, ",40000-,80000-", 2 * firstPause},
		"a stall in the body":      {answers{stallAfter(10, good), good}, ",10-", stallTimeout + firstPause},
		"no answer":                {answers{func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, good}, ",", stallTimeout + 2*firstPause},
		"Range is ignored":         {answers{dropAfter(500, good), withRange("", good)}, ",500-", firstPause},
		"an earlier part":          {answers{dropAfter(500, good), withRange("bytes=100-", good)}, ",500-", firstPause},
		"a later part":             {answers{dropAfter(500, good), withRange("bytes=600-", good), good}, ",500-,", 3 * firstPause},
		"a short part":             {answers{dropAfter(500, good), withRange("bytes=500-999", good), good}, ",500-,1000-", 2 * firstPause},
		"the file is replaced":     {answers{dropAfter(500, whole(file(2))), good}, ",500-,", firstPause},
		"a cut with no size given": {answers{raw("HTTP/1.0 200 OK\r\n\r\n" + string(data[:700])), good}, ",700-", firstPause},
		"a busy server":            {answers{status("503 Busy\r\nRetry-After: 20"), status("429 Slow\r\nRetry-After: 9999"), good}, ",,", 20*time.Second + longestPause},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s, folder, began := serve(t, test.answers...), t.TempDir(), time.Now()
				var last tools.Progress
				got, err := s.fetch(tools.WithProgress(t.Context(), func(p tools.Progress) { last = p }), requestFor(data, folder))
				ranges := strings.ReplaceAll(strings.Join(s.ranges, ","), "bytes=", "")
				if err != nil || !bytes.Equal(got, data) || ranges != test.ranges || time.Since(began) != test.waited {
					t.Errorf("got %d bytes and %v, after %v and the ranges %q", len(got), err, time.Since(began), ranges)
				}
				if last != (tools.Progress{Stage: "download", Done: fileSize, Total: fileSize}) || filesIn(folder) != nil {
					t.Errorf("the last progress was %+v, and %v is left", last, filesIn(folder))
				}
			})
		})
	}
}

func TestAFailureNamesItsCauseAndNoSecret(t *testing.T) {
	data := file(1)
	for name, test := range map[string]struct {
		answer   http.HandlerFunc
		code     tools.Code
		requests int
		kept     bool
	}{
		"another file":            {whole(file(2)), WrongHash, 1, false},
		"another file, in pieces": {dropAfter(60_000, whole(file(2))), WrongHash, 4, false},
		"a page with no size":     {raw("HTTP/1.0 200 OK\r\n\r\n<html>"), WrongHash, 2, false},
		"an empty file":           {whole(nil), WrongHash, 1, false},
		"too large by its header": {stallAfter(0, whole(append(file(1), 0))), tools.TooLarge, 1, false},
		"too large by count":      {raw("HTTP/1.0 200 OK\r\n\r\n" + strings.Repeat("x", fileSize+1)), tools.TooLarge, 1, false},
		"not there":               {status("404 No ?key=secret"), tools.NotFound, 1, false},
		"forbidden":               {status("403 No"), tools.Failed, 1, false},
		"a redirect inwards":      {status("302 Found\r\nLocation: http://10.0.0.1/?secret"), tools.Denied, 1, false},
		"always down":             {status("502 Down"), netguard.Unreachable, maxFruitless, false},
		"not HTTP":                {raw("GET /a.bin?key=secret HTTP/1.1\r\n"), netguard.Unreachable, maxFruitless, false},
		"never further":           {withRange("", dropAfter(9, whole(data))), netguard.Unreachable, 1 + maxFruitless, true},
		"a byte at a time":        {dropAfter(1, whole(data)), netguard.Unreachable, maxTries, true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s, folder, said := serve(t, test.answer), t.TempDir(), ""
				got, err := s.fetch(tools.WithProgress(t.Context(), func(p tools.Progress) { said += p.Note }), requestFor(data, folder))
				if got != nil || err == nil {
					t.Fatalf("got %d bytes and %v", len(got), err)
				}
				failure := tools.AsError(err)
				if failure.Code != test.code || len(s.ranges) != test.requests || failure.Hint == "" || filesIn(folder) != nil != test.kept ||
					!strings.Contains(failure.Message, "http://files.test/a.bin") || strings.Contains(said+failure.Message+failure.Hint, "secret") {
					t.Errorf("got %#v after %d requests, with %v left", failure, len(s.ranges), filesIn(folder))
				}
			})
		})
	}
}

func TestBadRequestsReachNoServer(t *testing.T) {
	hash := requestFor(nil, "").SHA256
	for _, request := range []Request{{URL: "http://a.test"}, {URL: "http://a.test", SHA256: hash[2:]}, {URL: "http://a.test", SHA256: "../" + hash[3:]}, {URL: "a.bin", SHA256: hash}} {
		s := serve(t, whole(nil))
		if _, err := s.fetch(t.Context(), request); err == nil || tools.AsError(err).Code != tools.InvalidArgs || s.ranges != nil {
			t.Errorf("%+v gave %v", request, err)
		}
	}
}

func TestALaterCallGoesOnWhereOneEnded(t *testing.T) {
	data := file(1)
	synctest.Test(t, func(t *testing.T) {
		s, request := serve(t, stallAfter(30_000, whole(data)), whole(data)), requestFor(data, t.TempDir()+"/new")
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := s.fetch(ctx, request)
		if err == nil || tools.AsError(err).Code != tools.Timeout || !strings.Contains(tools.AsError(err).Hint, "30000 bytes are kept") {
			t.Fatalf("got %#v", err)
		}
		request.URL = "http://mirror.test/b.bin"
		if got, err := s.fetch(t.Context(), request); err != nil || !bytes.Equal(got, data) || !slices.Equal(s.ranges, []string{"", "bytes=30000-"}) {
			t.Errorf("got %v after the ranges %q", err, s.ranges)
		}
	})
}

func TestWhateverAPowerCutLeftDoesNoHarm(t *testing.T) {
	data := file(1)
	for name, left := range map[string][]byte{"zeros": make([]byte, 4096), "all of it": data, "as long, but wrong": file(2), "too long": make([]byte, 2*fileSize)} {
		request := requestFor(data, t.TempDir())
		testenv.Write(t, request.Folder, strings.ToLower(request.SHA256)+suffix, left)
		if got, err := serve(t, whole(data)).fetch(t.Context(), request); err != nil || !bytes.Equal(got, data) || filesIn(request.Folder) != nil {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestAFolderIsNotNeeded(t *testing.T) {
	data := file(1)
	for _, folder := range []string{"", testenv.Write(t, t.TempDir(), "not a folder", "")} {
		synctest.Test(t, func(t *testing.T) {
			if got, err := serve(t, dropAfter(60_000, whole(data))).fetch(t.Context(), requestFor(data, folder)); err != nil || !bytes.Equal(got, data) {
				t.Errorf("%q: got %v", folder, err)
			}
		})
	}
}

func TestASecondCallLeavesTheFirstsFileAlone(t *testing.T) {
	data := file(1)
	synctest.Test(t, func(t *testing.T) {
		s, request := serve(t, stallAfter(30_000, whole(data)), whole(data)), requestFor(data, t.TempDir())
		first := make(chan []byte)
		go func() {
			got, _ := s.fetch(t.Context(), request)
			first <- got
		}()
		synctest.Wait()
		second, err := s.fetch(t.Context(), request)
		kept := testenv.Read(t, request.Folder+"/"+filesIn(request.Folder)[0])
		if err != nil || !bytes.Equal(second, data) || !bytes.Equal(kept, data[:30_000]) || !bytes.Equal(<-first, data) {
			t.Errorf("got %v, with %d bytes kept", err, len(kept))
		}
	})
}

func TestTheFolderIsBoundedInAgeSizeAndCount(t *testing.T) {
	folder := t.TempDir()
	leave := func(name string, size int64, age time.Duration) string {
		path := testenv.Write(t, folder, name, "")
		testenv.Must(t, os.Truncate(path, size))
		testenv.Must(t, os.Chtimes(path, time.Time{}, time.Now().Add(-age)))
		return name
	}
	check := func(want ...string) {
		t.Helper()
		openPartial(folder, "new", 1).close()
		if got := filesIn(folder); !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
	leave("old.part", 1, maxKeptAge+time.Hour)
	leave("large.part", maxKeptBytes/2+1, 2*time.Hour)
	check(leave("00.part", 1, -2*maxKeptAge), leave("larger.part", maxKeptBytes/2+2, time.Hour), leave("notes.txt", 1, 2*maxKeptAge))
	var newest []string
	for i := range maxKeptFiles {
		newest = append(newest, leave(fmt.Sprintf("%02d.part", i), 1, time.Minute))
	}
	check(append(newest, "notes.txt")...)
}

func TestTheFileArrivesThroughAnyMixOfFaults(t *testing.T) {
	data := file(1)
	good, other := whole(data), whole(file(2))
	for seed := range uint64(60) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			var script answers
			for range 6 {
				at := random.IntN(fileSize)
				faults := answers{dropAfter(at, good), stallAfter(at, good), dropAfter(at/9, other), status("500 Oops"), withRange(fmt.Sprintf("bytes=%d-", at), good)}
				script = append(script, faults[random.IntN(len(faults))])
			}
			got, err := serve(t, append(script, good)...).fetch(t.Context(), requestFor(data, t.TempDir()))
			if err != nil || !bytes.Equal(got, data) {
				t.Errorf("seed %d: got %d bytes and %v", seed, len(got), err)
			}
		})
	}
}

func FuzzParseRange(f *testing.F) {
	for _, header := range []string{"bytes 0-0/1", "bytes 5-9/*", "bytes */10", "bytes -5--1/3", "bytes 9-5/10", "bytes 5-9/-1"} {
		f.Add(header)
	}
	f.Fuzz(func(t *testing.T, header string) {
		if start, size, ok := parseRange(header); ok && (start < 0 || size != unknownSize && size <= start) {
			t.Errorf("%q gave %d of %d", header, start, size)
		}
	})
}
