package manifest

import (
	"regexp"

	"go.yaml.in/yaml/v3"
)

var (
	credentialSetting = regexp.MustCompile(`(?i)(^pass|password|passphrase|secret|token|(^|_)key|key_id|keyfile_json|connection_string)$`)
	// inlineCredential finds one in a connection string or a URL.
	inlineCredential = regexp.MustCompile(`(?i)(?:password|passwd|token)=(?:'([^']+)'|([^\s&]+))|://[^/:@]*:([^@]+)@`)
)

// Credentials returns the target's passwords, keys and tokens, so that they can be kept out of messages.
func (c *Connection) Credentials() []string {
	if c.settings == nil {
		return nil
	}
	output, r := c.settings()
	return r.credentials("", output)
}

func (r renderer) credentials(name string, node *yaml.Node) (found []string) {
	switch node.Kind {
	case yaml.MappingNode:
		for name, entry := range fields(node) {
			found = append(found, r.credentials(name, entry)...)
		}
	case yaml.SequenceNode:
		for _, item := range node.Content {
			found = append(found, r.credentials(name, resolve(item))...)
		}
	default:
		text, _ := r.text(node) // what cannot be rendered is never sent
		if credentialSetting.MatchString(name) {
			found = append(found, text)
		}
		for _, match := range inlineCredential.FindAllStringSubmatch(text, -1) {
			found = append(found, match[1]+match[2]+match[3])
		}
	}
	return found
}
