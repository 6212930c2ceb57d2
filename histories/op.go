package histories

// Op is the operation that an invocation asks for.
type Op uint8

// The operations. The zero Op is invalid.
const (
	Write Op = iota + 1
	Put
	Delete
	Read
	Sync
	Stabilize
	Rollback
)

// Shape is what an operation has to do with objects, and so which fields its invocation
// has. Code that treats a whole shape alike switches on this, and other code on the [Op].
// The linter holds either switch to every value.
type Shape uint8

// The shapes. The zero Shape is that of no operation.
const (
	Change     Shape = iota + 1 // adds a version to one object
	Query                       // returns one object's current version
	Barrier                     // concerns every object, and names none
	Settlement                  // names versions of several objects, in Entries
)

// opSpec describes an operation, once.
type opSpec struct {
	name   string
	code   uint64 // in msgpack; see also eventCodes
	shape  Shape
	ranged bool // it has Offset and Length
}

var opSpecs = [...]opSpec{
	Write:     {"write", 1, Change, true},
	Put:       {"put", 2, Change, true},
	Delete:    {"delete", 3, Change, false},
	Read:      {"read", 4, Query, true},
	Sync:      {"sync", 5, Barrier, false},
	Stabilize: {"stabilize", 6, Settlement, false},
	Rollback:  {"rollback", 7, Settlement, false},
}

func opWords() (words []string) {
	for _, spec := range opSpecs[1:] {
		words = append(words, spec.name)
	}
	return words
}

// Shape returns the operation's shape.
func (o Op) Shape() Shape {
	if int(o) >= len(opSpecs) {
		return 0
	}
	return opSpecs[o].shape
}

// IsChange reports whether the operation appends a version to an object.
func (o Op) IsChange() bool { return o.Shape() == Change }
