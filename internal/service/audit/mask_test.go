package audit

import (
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestLoginsStayOutOfTheLog(t *testing.T) {
	for args, want := range map[string]string{
		`{"url":"https://ada:p@ss@example.org/a@b?c=d@e"}`:                 `{"url":"https://***@example.org/a@b?c=d@e"}`,
		`{"command":"curl http://a:b@x/ ftp://y ws://token@z"}`:            `{"command":"curl http://***@x/ ftp://y ws://***@z"}`,
		`{"all_proxy":"ada:a/b@proxy.lan:3128"}`:                           `{"all_proxy":"***@proxy.lan:3128"}`,
		`{"headers":{"Accept":"*/*","Authorization":"a","X-API-Key":7}}`:   `{"headers":{"Accept":"*/*","Authorization":"***","X-API-Key":"***"}}`,
		`{"steps":[{"args":{"headers":{"cookie":"a=b"}}}]}`:                `{"steps":[{"args":{"headers":{"cookie":"***"}}}]}`,
		`{"key":"mail","n":18446744073709551615,"to":"<ada@example.org>"}`: `{"key":"mail","n":18446744073709551615,"to":"<ada@example.org>"}`,
	} {
		log := New(openStore(t))
		_, err := log.Begin(tools.Action{Principal: tools.Principal{Origin: tools.CLI}, Tool: "note", Args: []byte(args)})
		testenv.Must(t, err)
		if got := string(records(t, log, tools.CLI, "{}")[0].Args); got != want {
			t.Errorf("%s is kept as %s, want %s", args, got, want)
		}
	}
}
