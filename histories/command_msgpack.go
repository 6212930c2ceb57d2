package histories

// The events of a command's history, in msgpack:
//
//	run      [14, time, detail]
//	call     [15, time, call]
//	output   [16, time, detail]
//	exit     [17, time, status, detail]
//	version  [18, time, role, file]
//	state    [19, time, origin, point, finished, status, [loss, ...], more lost, [file, ...], more files, strays, detail]
//	coverage [20, time, points, states, subsets, faults, after failure]
//
//	file     [name, kind, size, digest, head]
//
// Only a state leaves out the fields at its end that are zero or empty.
const (
	runCode = iota + 14
	callCode
	outputCode
	exitCode
	versionCode
	stateCode
	coverageCode

	stateFields = 10
)

func bit(set bool) uint64 {
	if set {
		return 1
	}
	return 0
}

func (w *Writer) command(e *Event) {
	switch code, seen := runCode+uint8(e.Type-Began), e.Seen; code {
	case runCode, outputCode:
		w.begin(code, e.Time, 1)
		w.text(e.Detail)
	case callCode:
		w.begin(code, e.Time, 1)
		w.call(&seen.Call)
	case exitCode:
		w.begin(code, e.Time, 2)
		w.status(e.Status)
		w.text(e.Detail)
	case versionCode:
		w.begin(code, e.Time, 2)
		w.uints(uint64(seen.Role))
		w.file(&seen.File)
	case stateCode:
		w.crashState(e)
	case coverageCode:
		w.begin(code, e.Time, 5)
		w.uints(seen.LeftOut.Points, seen.LeftOut.States, seen.LeftOut.Subsets, seen.LeftOut.Faults, bit(seen.LeftOut.AfterFailure))
	}
}

func (w *Writer) crashState(e *Event) {
	seen := e.Seen
	n := 4 + fieldCount(len(e.Lost) > 0, e.MoreLost != 0, len(seen.Files) > 0, seen.MoreFiles != 0, seen.Strays, e.Detail != "")
	w.begin(stateCode, e.Time, n)
	w.uints(uint64(seen.Origin), seen.Point, bit(seen.Finished))
	w.status(e.Status)
	for field := range n - 4 {
		switch field {
		case 0:
			w.losses(e.Lost)
		case 1:
			w.uints(e.MoreLost)
		case 2:
			w.array(len(seen.Files))
			for i := range seen.Files {
				w.file(&seen.Files[i])
			}
		case 3:
			w.uints(seen.MoreFiles)
		case 4:
			w.uints(bit(seen.Strays))
		case 5:
			w.text(e.Detail)
		}
	}
}

func (w *Writer) file(f *NamedFile) {
	w.array(5)
	w.names(f.Name)
	w.uints(uint64(f.Kind), f.Size, f.Digest)
	w.names(f.Head)
}

func (d *msgpackDecoder) command(e *Event, code uint8, fields int) {
	seen := &d.seen
	if e.Type = Began + Type(code-runCode); e.Type.IsObserved() {
		*seen, e.Seen = Observation{}, seen
	}
	switch code {
	case runCode, outputCode:
		d.wantFields(e, fields, 1, 1)
		e.Detail = d.name()
	case callCode:
		d.wantFields(e, fields, 1, 1)
		seen.Call = d.call()
	case exitCode:
		d.wantFields(e, fields, 2, 2)
		e.Status, e.Detail = d.status(), d.name()
	case versionCode:
		d.wantFields(e, fields, 2, 2)
		seen.Role, seen.File = Role(d.enum()), d.file()
	case stateCode:
		d.crashState(e, fields)
	case coverageCode:
		d.wantFields(e, fields, 5, 5)
		seen.LeftOut = LeftOut{Points: d.uint(), States: d.uint(), Subsets: d.uint(), Faults: d.uint(), AfterFailure: d.uint() != 0}
	}
}

func (d *msgpackDecoder) crashState(e *Event, fields int) {
	seen := e.Seen
	d.wantFields(e, fields, 4, stateFields)
	seen.Origin, seen.Point, seen.Finished, e.Status = StateOrigin(d.enum()), d.uint(), d.uint() != 0, d.status()
	for field := range fields - 4 {
		switch field {
		case 0:
			d.losses = d.appendLosses(d.losses[:0])
			e.Lost = d.losses
		case 1:
			e.MoreLost = d.uint()
		case 2:
			d.files = d.files[:0]
			for n := d.array(0, MaxFiles); n > 0 && d.err == nil; n-- {
				d.files = append(d.files, d.file())
			}
			seen.Files = d.files
		case 3:
			seen.MoreFiles = d.uint()
		case 4:
			seen.Strays = d.uint() != 0
		case 5:
			e.Detail = d.name()
		}
	}
}

func (d *msgpackDecoder) file() NamedFile {
	d.array(5, 5)
	return NamedFile{d.name(), Content{Kind: FileKind(d.enum()), Size: d.uint(), Digest: d.uint(), Head: d.name()}}
}
