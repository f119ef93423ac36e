package parse

import "github.com/incrementalize/incrementalize/internal/sql/dialect"

// windowScope tracks the named windows of the SELECT being read, which are used before they are defined.
type windowScope struct {
	definitions  map[string]*Window // by name, in lower case
	uses         []windowUse
	height       int  // how many levels the deepest definition has
	inDefinition bool // a name used here could make the tree a cycle
}

// windowUse is a window that builds on a named one.
type windowUse struct {
	window *Window
	name   string
	offset int
}

func (p *parser) over() *Window {
	use := p.windowSpec()
	if use.name != "" {
		if p.inDefinition {
			p.fail(use.offset, "a named window is used inside a window's definition")
		}
		p.uses = append(p.uses, use)
	}
	return use.window
}

func (p *parser) windowName() string {
	if p.word == `""` || p.word == "``" {
		p.expected("a window's name")
	}
	return lowerASCII(p.name().Name)
}

// windowSpec reads a window's name, or its clauses in brackets.
func (p *parser) windowSpec() windowUse {
	w := &Window{}
	if !p.accept("(") {
		offset := p.start()
		return windowUse{window: w, offset: offset, name: p.windowName()}
	}
	use := windowUse{window: w, offset: p.start()}
	if p.isNameAt(0) && p.peek(1) != "by" && !p.atFrame() {
		use.name = p.windowName()
	}
	if p.acceptAll("partition", "by") || p.acceptAll("distribute", "by") {
		w.PartitionBy = p.exprList()
	}
	if p.acceptAll("order", "by") || p.acceptAll("sort", "by") {
		w.OrderBy = p.orderItems()
	}
	if p.atFrame() {
		w.Frame = p.frame()
	}
	p.expect(")")
	return use
}

func (p *parser) atFrame() bool { return p.word == "rows" || p.word == "range" || p.word == "groups" }

func (p *parser) frame() *Frame {
	f := &Frame{Range: p.word == "range", Groups: p.word == "groups"}
	p.next()
	between := p.accept("between")
	f.Start = p.bound()
	if between {
		p.expect("and")
		f.End = p.bound()
	}
	if p.accept("exclude") && !p.acceptAll("no", "others") {
		f.Excludes = true
		if !p.acceptAll("current", "row") {
			p.expect("group", "ties")
		}
	}
	return f
}

func (p *parser) bound() (b Bound) {
	if p.acceptAll("current", "row") {
		return b
	}
	if !p.accept("unbounded") {
		b.Offset = p.binary(dialect.BindAnd)
	}
	b.Kind = Preceding
	if p.word == "following" {
		b.Kind = Following
	}
	p.expect("preceding", "following")
	return b
}

// windowDefinitions reads a WINDOW clause. A definition may build on an earlier one.
func (p *parser) windowDefinitions() {
	defer p.leave(p.enter())
	outer := p.inDefinition
	p.definitions, p.inDefinition = map[string]*Window{}, true
	for ok := true; ok; ok = p.more() {
		name := p.windowName()
		p.expect("as")
		use := p.windowSpec()
		if use.name != "" {
			p.inherit(use)
		}
		p.definitions[name] = use.window
	}
	p.inDefinition, p.height = outer, p.deepest-p.depth
}

func (p *parser) resolveWindows() {
	if len(p.uses) == 0 {
		return
	}
	for _, use := range p.uses {
		p.inherit(use)
	}
	p.uses = nil
	p.sink(p.height)
}

// inherit gives a window the clauses of the one that it names.
func (p *parser) inherit(use windowUse) {
	w, base := use.window, p.definitions[use.name]
	if base == nil {
		p.fail(use.offset, "the window "+describe(use.name)+" is not defined")
		return
	}
	if w.PartitionBy == nil {
		w.PartitionBy = base.PartitionBy
	}
	if w.OrderBy == nil {
		w.OrderBy = base.OrderBy
	}
	if w.Frame == nil {
		w.Frame = base.Frame
	}
}
