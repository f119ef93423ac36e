package verify

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"github.com/incrementalize/incrementalize/internal/warehouse"
)

// ScratchCatalog is DuckDB's name for a scratch file.
const ScratchCatalog = "incrementalize_scratch"

// File is a DuckDB database that holds only the scratch schema. We and dbt open it with production attached read-only.
type File struct {
	// Production is the absolute path of the profile's database, and Catalog is DuckDB's name for it.
	Production, Catalog string
	// DialProduction opens it for writing, which is done only to move out a scratch schema that lies there.
	DialProduction func(context.Context) (warehouse.Warehouse, error)
}

// ScratchPath is where the scratch file of a database and a schema lies: beside it, in a folder of its own.
// The folder is removed whole, so no schema may give it a name such as shop.duckdb.backup or shop.duckdb.wal.
func ScratchPath(production, schema string) string {
	return filepath.Join(production+".incrementalize."+schema, ScratchCatalog+".duckdb")
}

// openFile makes the folder, which only its owner can enter and git does not see, and locks it. DuckDB's own lock will
// not do, since it is free between two calls of dbt.
func (s *scratch) openFile() error {
	if s.File == nil {
		return nil
	}
	folder := filepath.Dir(ScratchPath(s.File.Production, s.Schema))
	if err := errors.Join(writeFile(filepath.Join(folder, ".gitignore"), []byte("*\n")), os.Chmod(folder, 0o700)); err != nil { //nolint:gosec // a folder
		return fmt.Errorf("verify works in a scratch file beside the database, and needs write access to that folder: %w", err)
	}
	lock := flock.New(filepath.Join(folder, lockFile))
	if held, err := lock.TryLock(); err != nil {
		return err
	} else if !held {
		return s.inUse()
	}
	s.fileLock = lock
	return nil
}

// closeFile disconnects, and removes the folder if it holds nothing.
func (s *scratch) closeFile(ctx context.Context) error {
	if s.fileLock == nil {
		s.disconnect()
		return nil
	}
	path := ScratchPath(s.File.Production, s.Schema)
	objects, unknown := s.objects(context.WithoutCancel(ctx))
	_, missing := os.Stat(path)
	s.disconnect()
	err := s.fileLock.Close()
	if s.fileLock = nil; missing != nil || unknown == nil && len(objects) == 0 {
		err = errors.Join(err, os.RemoveAll(filepath.Dir(path)))
	}
	return err
}

// useScratchFile points dbt at the scratch file, if there is one.
func (s *session) useScratchFile(ctx context.Context) error {
	if s.File == nil {
		return nil
	}
	result, err := s.scratch.query(ctx, "select schema_name from duckdb_schemas() where schema_name <> 'main' and database_name = "+s.Dialect.Literal(s.File.Catalog))
	if err == nil {
		s.Dbt, err = s.sandbox.scratchProfile(s.Dbt, s.Place, each(result.Rows, func(row []warehouse.Cell) string { return row[0].Text }))
	}
	return err
}

// inProduction is the schema of the same name in the profile's own database.
func (s *scratch) inProduction(dial func(context.Context) (warehouse.Warehouse, error)) *scratch {
	return &scratch{Place: Place{Dialect: s.Dialect, Database: s.File.Catalog, Schema: s.Schema, Dial: dial}}
}

// former reads the schema of the same name in production, where the first release kept its shadows. It is nil if there
// is no such inventory.
func (s *scratch) former(ctx context.Context) (*scratch, error) {
	if s.File == nil {
		return nil, nil
	}
	former := s.inProduction(s.connect)
	if found, err := former.load(ctx); !found {
		return nil, err
	}
	return former, nil
}

// adopt moves the shadows of a former schema into the file, and drops what verify made there.
func (s *scratch) adopt(ctx context.Context, former *scratch) error {
	for id, state := range former.shadows {
		for _, name := range state.names() {
			s.made, s.unsaved = append(s.made, name), append(s.unsaved, name)
		}
		if err := s.list(ctx); err != nil {
			return err
		}
		for _, name := range state.Stored {
			// A shadow that lacks a table starts again.
			if columns, err := former.columns(ctx, name); err != nil {
				return err
			} else if columns == nil {
				continue
			}
			if err := s.exec(ctx, "create or replace table "+s.path(name)+" as select * from "+former.path(name)); err != nil {
				return err
			}
		}
		if err := s.remember(ctx, id, state); err != nil {
			return err
		}
	}
	s.disconnect()
	writable := s.inProduction(s.File.DialProduction)
	defer writable.disconnect()
	writable.made, writable.ownsSchema = former.made, former.ownsSchema
	if err := writable.sweep(ctx); err != nil {
		return err
	}
	s.dropped = slices.DeleteFunc(writable.dropped, s.keeps)
	return writable.remove(ctx)
}
