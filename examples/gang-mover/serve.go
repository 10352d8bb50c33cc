// This file is the HTTP server, with TLS, a bearer token and a request log.

package main

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"
)

const maxRequestBytes = 512 << 20

var (
	listenHost = flag.String("host", cmp.Or(os.Getenv("HOST"), "127.0.0.1"), "the address to listen on")
	listenPort = flag.String("port", cmp.Or(os.Getenv("PORT"), "8080"), "the port to listen on")
	certFile   = flag.String("cert-file", "", "serve TLS with this PEM certificate")
	keyFile    = flag.String("key-file", "", "its PEM key")
	tokenFile  = flag.String("token-file", "", "require the bearer token in this file")
)

// serve replies to each request's body with what answer returns, until SIGTERM.
func serve(answer func(body []byte) (any, error)) {
	parseFlags()
	http.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "ok") })
	http.HandleFunc("POST /", func(w http.ResponseWriter, r *http.Request) {
		started, problem := time.Now(), ""
		status, err := respond(w, r, answer)
		if err != nil {
			// %+q escapes the caller's text, so that it cannot forge a line of the log.
			problem = fmt.Sprintf(" %+.200q", err)
			http.Error(w, err.Error(), status)
		}
		log.Printf("%s POST %+.200q %d %dms%s", r.RemoteAddr, r.RequestURI, status, time.Since(started).Milliseconds(), problem)
	})
	server := &http.Server{Addr: net.JoinHostPort(*listenHost, *listenPort), ReadHeaderTimeout: 10 * time.Second}
	listen := server.ListenAndServe
	if *certFile != "" || *keyFile != "" {
		server.TLSConfig = renewingTLS()
		listen = func() error { return server.ListenAndServeTLS("", "") }
	}
	stopping, _ := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	go func() {
		if err := listen(); err != http.ErrServerClosed {
			log.Fatal(err)
		}
	}()
	log.Print("serving at ", server.Addr)
	<-stopping.Done()
	server.Shutdown(context.Background())
}

func parseFlags() {
	flag.Parse()
	// Neither an unset shell variable nor a stray word may switch a protection off.
	flag.Visit(func(given *flag.Flag) {
		if given.Value.String() == "" {
			log.Fatalf("--%s is empty", given.Name)
		}
	})
	if flag.NArg() > 0 {
		log.Fatalf("%q is not a flag", flag.Arg(0))
	}
}

func respond(w http.ResponseWriter, r *http.Request, answer func([]byte) (any, error)) (status int, err error) {
	if status, err := authenticate(r); err != nil {
		return status, err
	}
	if r.Header.Get("Content-Encoding") == "gzip" {
		if r.Body, err = gzip.NewReader(r.Body); err != nil {
			return http.StatusBadRequest, err
		}
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestBytes))
	if err != nil {
		return http.StatusBadRequest, err
	}
	reply, err := answer(body)
	if err != nil {
		return http.StatusBadRequest, err
	}
	w.Header().Set("Content-Type", "application/json")
	if err := json.NewEncoder(w).Encode(reply); err != nil {
		return http.StatusInternalServerError, err
	}
	return http.StatusOK, nil
}

// authenticate reads the token for each request, so that a rotated Secret needs no restart.
func authenticate(r *http.Request) (status int, err error) {
	if *tokenFile == "" {
		return http.StatusOK, nil
	}
	token, err := os.ReadFile(*tokenFile)
	if token = bytes.TrimSpace(token); err != nil || len(token) == 0 {
		return http.StatusServiceUnavailable, errors.New("the server's token file is empty or cannot be read")
	}
	// The hashes have one length, so the comparison takes the same time for any guess.
	given, wanted := sha256.Sum256([]byte(r.Header.Get("Authorization"))), sha256.Sum256([]byte("Bearer "+string(token)))
	if subtle.ConstantTimeCompare(given[:], wanted[:]) != 1 {
		return http.StatusUnauthorized, errors.New("the bearer token is missing or wrong")
	}
	return http.StatusOK, nil
}

// renewingTLS gives each new connection the certificate that is in the files by then.
func renewingTLS() *tls.Config {
	var current atomic.Pointer[tls.Certificate]
	latest := func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		if pair, err := tls.LoadX509KeyPair(*certFile, *keyFile); err == nil {
			current.Store(&pair)
		} else {
			log.Print("--cert-file and --key-file cannot be used: ", err)
		}
		return current.Load(), nil
	}
	if first, _ := latest(nil); first == nil {
		os.Exit(1)
	}
	return &tls.Config{GetCertificate: latest}
}
