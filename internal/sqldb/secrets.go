package sqldb

import (
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// Secrets lists the texts that no error may show.
type Secrets []string

// shortWord matches a secret such as "pass", which would be given away by blanking it inside other words.
var shortWord = regexp.MustCompile(`^\w{1,7}$`)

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
	message := err.Error()
	for _, form := range forms {
		if shortWord.MatchString(form) {
			message = regexp.MustCompile(`\b`+form+`\b`).ReplaceAllString(message, "***")
		} else {
			message = strings.ReplaceAll(message, form, "***")
		}
	}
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
