package fingerprint

// Replay asks whether a filter would have caught every recorded change.
func (s Series) Replay(Filter) Outcome { return Outcome{} }
