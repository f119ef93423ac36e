package sqldb

import (
	"errors"
	"net/url"
	"slices"
	"strings"
)

// Secrets lists the texts that no error may show.
type Secrets []string

// Redact returns err with every secret hidden, as written or as a URL would carry it.
func (s Secrets) Redact(err error) error {
	if err == nil {
		return nil
	}
	var forms []string
	for _, secret := range s {
		if secret != "" {
			forms = append(forms, secret, url.QueryEscape(secret), url.PathEscape(secret))
		}
	}
	// The longest goes first, in case one secret is part of another.
	slices.SortFunc(forms, func(a, b string) int { return len(b) - len(a) })
	pairs := make([]string, 0, 2*len(forms))
	for _, form := range forms {
		pairs = append(pairs, form, "***")
	}
	message := strings.NewReplacer(pairs...).Replace(err.Error())
	if message == err.Error() {
		return err
	}
	return &redacted{message: message, cause: err}
}

// redacted has no Unwrap, which would hand out the original message.
type redacted struct {
	message string
	cause   error
}

func (r *redacted) Error() string        { return r.message }
func (r *redacted) Is(target error) bool { return errors.Is(r.cause, target) }
