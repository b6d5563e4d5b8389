package egress

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"time"
)

const (
	// User is the name in the proxy's login.
	User = "edgeclaw"
	// LoginPage is an empty page that the proxy serves itself, for the browser to log in at.
	LoginPage = "http://edgeclaw.invalid/"
)

// Listen serves a local browser as an HTTP proxy on loopback, until the exit
// is closed. The password keeps other processes from using it.
func (e *Exit) Listen() (address, password string, _ error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", "", err
	}
	password = rand.Text()
	login := []byte("Basic " + base64.StdEncoding.EncodeToString([]byte(User+":"+password)))
	server := &http.Server{
		ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0),
		Handler: http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			switch {
			case subtle.ConstantTimeCompare([]byte(request.Header.Get("Proxy-Authorization")), login) != 1:
				w.Header().Set("Proxy-Authenticate", `Basic realm="edgeclaw"`)
				w.WriteHeader(http.StatusProxyAuthRequired)
			case request.Method == http.MethodConnect:
				e.tunnel(w, request.Host)
			case "http://"+request.Host+"/" == LoginPage:
				_, _ = io.WriteString(w, "<html></html>")
			default:
				e.forward(w, request)
			}
		}),
	}
	go func() { _ = server.Serve(listener) }() // it ends only when closed
	context.AfterFunc(e.ctx, func() { server.Close() })
	return "http://" + listener.Addr().String(), password, nil
}

func (e *Exit) tunnel(w http.ResponseWriter, address string) {
	server, err := e.connect(address)
	if err != nil {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	defer server.Close()
	browser, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer browser.Close()
	defer context.AfterFunc(e.ctx, func() { browser.Close(); server.Close() })()
	// Whichever side fails, both are closed, and the browser sees that.
	_, _ = io.WriteString(browser, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		_, _ = io.Copy(server, browser)
		server.Close()
	}()
	_, _ = io.Copy(browser, server)
}

// forward answers a failure by hanging up, since a page of ours would pass for the server's.
func (e *Exit) forward(w http.ResponseWriter, request *http.Request) {
	request = request.Clone(request.Context())
	request.RequestURI = ""
	response, err := e.fetch(request)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	defer response.Body.Close()
	w.Header()["Content-Type"] = nil // or net/http would guess one
	maps.Copy(w.Header(), response.Header)
	w.WriteHeader(response.StatusCode)
	if _, err := io.Copy(flushing{w}, response.Body); err != nil {
		panic(http.ErrAbortHandler)
	}
}

// flushing passes each event of a stream on as it comes.
type flushing struct{ http.ResponseWriter }

func (f flushing) Write(data []byte) (int, error) {
	n, err := f.ResponseWriter.Write(data)
	if err != nil {
		return n, err
	}
	return n, http.NewResponseController(f.ResponseWriter).Flush()
}
