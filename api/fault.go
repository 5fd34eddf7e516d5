package api

import (
	"errors"
	"fmt"
	"strings"

	"github.com/tenure/tenure/internal/input"
	"github.com/tenure/tenure/internal/words"
)

// FieldError is one fault in a spec or in a command's argument. Several come
// back joined with [errors.Join].
type FieldError struct {
	File string
	// Line counts from 1. It is 0 if unknown.
	Line int
	// Field is a path such as "rollout.steps[1].percent". It is empty for a
	// fault of the whole document.
	Field string
	// Message gives the cause and the fix.
	Message string
}

// Error returns "file:line: field: message", without the parts that are unknown.
func (e *FieldError) Error() string {
	var parts []string
	switch {
	case e.File != "" && e.Line > 0:
		parts = append(parts, fmt.Sprintf("%s:%d", e.File, e.Line))
	case e.File != "":
		parts = append(parts, e.File)
	case e.Line > 0:
		parts = append(parts, fmt.Sprintf("line %d", e.Line))
	}
	if e.Field != "" {
		parts = append(parts, words.Legible(e.Field))
	}
	return strings.Join(append(parts, e.Message), ": ")
}

// faults collects what is wrong with an input. It keeps only the first few.
type faults []*FieldError

// full reports whether there is already one fault more than err shows.
func (f faults) full() bool { return len(f) > input.MaxFaults }

func (f *faults) add(fault *FieldError) {
	if !f.full() {
		*f = append(*f, fault)
	}
}

func (f *faults) addf(field, format string, args ...any) {
	f.add(&FieldError{Field: field, Message: fmt.Sprintf(format, args...)})
}

// check records err, if there is one, as a fault of the field.
func (f *faults) check(field string, err error) {
	if err != nil {
		f.addf(field, "%v", err)
	}
}

// within records the faults of a value that lies below the field.
func (f *faults) within(field string, validate func(*faults)) {
	var inner faults
	validate(&inner)
	for _, fault := range inner {
		f.addf(strings.TrimSuffix(field+"."+fault.Field, "."), "%s", fault.Message)
	}
}

func (f faults) err() error {
	errs := make([]error, len(f))
	for i, fault := range f {
		errs[i] = fault
	}
	if f.full() {
		errs[input.MaxFaults] = &FieldError{File: f[0].File, Message: "more faults follow; mend these first"}
	}
	return errors.Join(errs...)
}

// faultsOf returns a reader's faults, and the broken rules that do not merely follow
// from a value that could not be read.
func faultsOf(r *input.Reader, broken ...*FieldError) faults {
	var f faults
	for _, fault := range r.Faults {
		f.add(&FieldError{Line: fault.Line, Field: fault.Field, Message: fault.Message})
	}
	for _, fault := range broken {
		if !r.Lost(fault.Field) {
			f.add(fault)
		}
	}
	return f
}

// withoutLines is for the faults of text that no person has in front of them.
func (f faults) withoutLines() faults {
	for _, fault := range f {
		fault.Line = 0
	}
	return f
}

func indexed(field string, i int) string { return fmt.Sprintf("%s[%d]", field, i) }
