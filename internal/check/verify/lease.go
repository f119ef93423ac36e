package verify

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

const (
	folderPrefix = "incrementalize-verify-"
	lockFile     = "lock"

	renewEvery = 2 * time.Minute
	leaseLasts = 5 * renewEvery
)

// lease is a call's entry in the inventory, by which another call tells whether it is alive or was killed.
type lease struct {
	// Folder is the call's temporary folder. It keeps a file there locked for as long as it lives.
	Folder  string    `json:"folder"`
	Renewed time.Time `json:"renewed"`
}

// state goes by the lock if the call ran on this machine, and otherwise by the time.
func (l lease) state() (alive, local bool) {
	if strings.HasPrefix(filepath.Base(l.Folder), folderPrefix) {
		lock := flock.New(filepath.Join(l.Folder, lockFile), flock.SetFlag(os.O_RDWR))
		if free, err := lock.TryLock(); err == nil {
			_ = lock.Close() // it was only a test
			return !free, true
		}
	}
	return time.Since(l.Renewed) < leaseLasts, false
}

// tenancy is this call's hold on the schema.
type tenancy struct {
	id, folder   string
	lock         *flock.Flock
	stopRenewing func()
}

func (t *tenancy) lease() string {
	text, _ := json.Marshal(lease{t.folder, time.Now()}) // a string and a time always encode
	return string(text)
}

// end removes the folder, unless the entry may still be there and a later call must find it dead.
func (t *tenancy) end(signedOut bool) error {
	if err := t.lock.Close(); err != nil || !signedOut {
		return err
	}
	return os.RemoveAll(t.folder)
}

func (s *scratch) inUse() error {
	return fmt.Errorf("another verify is using the schema %s, so it was left alone; wait for it to end, or pass --schema", s.Schema)
}

// lock signs in and then looks, so that of two calls at once at least one sees the other.
func (s *scratch) lock(ctx context.Context) error {
	folder, err := os.MkdirTemp("", folderPrefix)
	if err != nil {
		return fmt.Errorf("making a temporary folder: %w", err)
	}
	t := &tenancy{id: rand.Text(), folder: folder, lock: flock.New(filepath.Join(folder, lockFile))}
	if err := t.lock.Lock(); err != nil {
		return errors.Join(err, t.end(true))
	}
	if err := s.insert(ctx, runEntry, t.lease(), t.id); err != nil {
		return errors.Join(fmt.Errorf("writing to the scratch schema %s: %w", s.Schema, err), t.end(true))
	}
	if _, err = s.load(ctx); err == nil {
		err = s.evictTheDead(ctx, t.id)
	}
	if err != nil {
		stuck := s.delete(ctx, runEntry, t.id)
		return errors.Join(err, stuck, t.end(stuck == nil))
	}
	s.tenancy, t.stopRenewing = t, s.keepRenewing(ctx, t)
	return nil
}

// evictTheDead removes the entries of killed calls and their copies of the project. It fails if another call is alive.
func (s *scratch) evictTheDead(ctx context.Context, own string) error {
	delete(s.runs, own)
	for id, other := range s.runs {
		alive, local := other.state()
		switch {
		case alive && local:
			return s.inUse()
		case alive && s.File == nil: // whoever holds the lock on a scratch file is its only user
			return fmt.Errorf("%w; if it was killed, the schema is free %.0f minutes later", s.inUse(), leaseLasts.Minutes())
		}
		if err := s.delete(ctx, runEntry, id); err != nil {
			return err
		}
		if local {
			_ = os.RemoveAll(other.Folder) // its dbt may still be writing there, which must not stop this call
		}
	}
	return nil
}

// keepRenewing shows other machines that this call is alive, until stop is called.
func (s *scratch) keepRenewing(ctx context.Context, t *tenancy) (stop func()) {
	if s.File != nil {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	conn, stopped := s.warehouse, make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(renewEvery):
			}
			s.writing.Lock()
			// A lease outlasts a few renewals that fail.
			_ = conn.Exec(ctx, fmt.Sprintf("update %s set detail = %s where item = %s", s.path(s.inventoryName()), s.literals(t.lease()), s.literals(t.id)))
			s.writing.Unlock()
		}
	}()
	return func() { cancel(); <-stopped }
}
