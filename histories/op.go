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

	opCount = iota + 1 // the zero Op included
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
	code   uint8 // in msgpack; the other events have theirs in msgpack.go
	shape  Shape
	ranged bool // it has Offset and Length
}

// opSpecs is written as a map, which the linter holds to every Op, and read as an array.
var opSpecs = byOp(map[Op]opSpec{
	Write:     {"write", 1, Change, true},
	Put:       {"put", 2, Change, true},
	Delete:    {"delete", 3, Change, false},
	Read:      {"read", 4, Query, true},
	Sync:      {"sync", 5, Barrier, false},
	Stabilize: {"stabilize", 6, Settlement, false},
	Rollback:  {"rollback", 7, Settlement, false},
})

func byOp(specs map[Op]opSpec) (table [opCount]opSpec) {
	for op, spec := range specs {
		table[op] = spec
	}
	return table
}

func opWords() (words []string) {
	for _, spec := range opSpecs[1:] {
		words = append(words, spec.name)
	}
	return words
}

// opOfCode is the operation that has a msgpack code, or 0.
var opOfCode = func() (ops [256]Op) {
	for op, spec := range opSpecs {
		ops[spec.code] = Op(op)
	}
	return ops
}()

// Shape returns the operation's shape.
func (o Op) Shape() Shape {
	if int(o) >= len(opSpecs) {
		return 0
	}
	return opSpecs[o].shape
}

// IsChange reports whether the operation appends a version to an object.
func (o Op) IsChange() bool { return o.Shape() == Change }
