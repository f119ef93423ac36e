//go:build cgo

package emulator

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Object is a JSON object.
type Object = map[string]any

// Service is the loopback server of a REST API whose statements run in the background.
type Service struct {
	URL string

	ctx     context.Context // ends with the test
	jobs    sync.WaitGroup
	running atomic.Int64

	mu      sync.Mutex
	hiccups []Hiccup
}

// Hiccup is one bad reply.
type Hiccup struct {
	// Route is the pattern that the fake serves the request under.
	Route  string
	Status int
	Body   string
	// Late lets the request take effect, so that only its reply is lost.
	Late bool
}

// Serve runs a Service until the test ends. A request that has no route fails the test.
func Serve(t testing.TB, routes *http.ServeMux) *Service {
	t.Helper()
	ctx, stop := context.WithCancel(context.Background())
	s := &Service{ctx: ctx}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, route := routes.Handler(r)
		if route == "" {
			t.Errorf("unexpected request %s %s", r.Method, r.URL.Path)
		}
		hiccup, ok := s.nextHiccup(route)
		if !ok {
			routes.ServeHTTP(w, r)
			return
		}
		if hiccup.Late {
			routes.ServeHTTP(httptest.NewRecorder(), r)
		}
		w.WriteHeader(hiccup.Status)
		fmt.Fprint(w, hiccup.Body)
	}))
	server.Config.BaseContext = func(net.Listener) context.Context { return ctx }
	server.Start()
	s.URL = server.URL
	t.Cleanup(func() {
		stop()
		server.Close()
		s.jobs.Wait()
	})
	return s
}

// SetHiccups replaces the bad replies to come. They are given in order, each to the next request on its route.
// One with no Status lets that request through.
func (s *Service) SetHiccups(hiccups ...Hiccup) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hiccups = hiccups
}

// HiccupsLeft counts the bad replies that no request has met.
func (s *Service) HiccupsLeft() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.hiccups)
}

func (s *Service) nextHiccup(route string) (hiccup Hiccup, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.hiccups) > 0 && s.hiccups[0].Route == route {
		hiccup, s.hiccups = s.hiccups[0], s.hiccups[1:]
	}
	return hiccup, hiccup.Status != 0
}

// Job is a statement that runs until it ends or is cancelled, whether or not its client is still there.
type Job struct {
	// Result and Err may be read once Wait has returned true.
	Result Result
	Err    error

	cancel context.CancelFunc
	done   chan struct{}
}

// Go starts a Job.
func (s *Service) Go(run func(context.Context) (Result, error)) *Job {
	ctx, cancel := context.WithCancel(s.ctx)
	job := &Job{cancel: cancel, done: make(chan struct{})}
	s.running.Add(1)
	s.jobs.Go(func() {
		defer cancel()
		job.Result, job.Err = run(ctx)
		s.running.Add(-1)
		close(job.done)
	})
	return job
}

// Running counts the jobs that have not ended.
func (s *Service) Running() int { return int(s.running.Load()) }

// Wait reports whether the job ends within a moment.
func (j *Job) Wait() bool {
	select {
	case <-j.done:
		return true
	case <-time.After(100 * time.Millisecond):
		return false
	}
}

// Cancel ends the job.
func (j *Job) Cancel() {
	j.cancel()
	<-j.done
}

// Reply answers a request with JSON.
func Reply(w http.ResponseWriter, status int, body Object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client may have hung up
}

// RowsChanged reads DuckDB's answer to a write.
func (r Result) RowsChanged() (rows int64) {
	if len(r.Rows) == 1 {
		rows, _ = strconv.ParseInt(r.Rows[0][0].Text, 10, 64) // other statements change none
	}
	return rows
}
