// Package notice carries what a command has to say beside its result: warnings and progress.
package notice

import (
	"fmt"
	"slices"
	"sync"
)

// Log passes warnings and progress on. Its zero value only keeps the warnings. It is safe for concurrent use.
type Log struct {
	// Warn is told, once each, of missing evidence and how to get it. Progress is told of slow steps.
	Warn     func(message string)
	Progress func(step string)

	mu       sync.Mutex
	warnings []string
}

// Warnf gives a warning, unless it has been given before.
func (l *Log) Warnf(format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	l.mu.Lock()
	defer l.mu.Unlock()
	if slices.Contains(l.warnings, message) {
		return
	}
	if l.warnings = append(l.warnings, message); l.Warn != nil {
		l.Warn(message)
	}
}

// Progressf announces a slow step.
func (l *Log) Progressf(format string, args ...any) {
	if l.Progress != nil {
		l.Progress(fmt.Sprintf(format, args...))
	}
}

// Warnings returns those given so far, in order.
func (l *Log) Warnings() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.warnings)
}

// Fault words a recovered panic as a clause.
func Fault(fault any) string {
	return fmt.Sprintf("a fault in incrementalize, worth reporting, stopped the analysis (%v)", fault)
}
