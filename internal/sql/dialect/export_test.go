package dialect

// ListedFunction is one entry of a dialect's list of functions. Arguments is negative when it stands for any number.
type ListedFunction struct {
	Name      string
	Arguments int
	Kind      FunctionKind
}

func (d *Dialect) ListedFunctions() (listed []ListedFunction) {
	for s, kind := range d.builtIns().kinds {
		listed = append(listed, ListedFunction{s.name, s.arguments, kind})
	}
	return listed
}
