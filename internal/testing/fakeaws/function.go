package fakeaws

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	latest = "$LATEST"
	// updateTime is how long an update is in progress, and a new version pending.
	updateTime = 30 * time.Millisecond
	timeForm   = "2006-01-02T15:04:05.000-0700"

	// BrokenCode is code that Lambda accepts, and then fails the update with.
	BrokenCode = "broken"

	imageDeleted = "The function is trying to use a deleted image."
)

// Function is a function as its owner has set it up.
type Function struct {
	// Region defaults to [Region].
	Region, Name string
	// Zip is false for a function that runs an image.
	Zip bool
	// Timeout is in seconds, and defaults to 600.
	Timeout int
	Env     map[string]string
}

// Version is $LATEST or a published version.
type Version struct {
	Number, Description string
	// Code is what [Server.Put] put at its source.
	Code string
	Env  map[string]string
}

// Invocation is one asynchronous run of a version.
type Invocation struct {
	Version
	Timeout time.Duration
}

type environment struct {
	Variables map[string]string `json:",omitempty"`
	Error     *environmentError `json:",omitempty"`
}

type environmentError struct{ ErrorCode string }

// configuration has the names of the wire.
type configuration struct {
	FunctionName, FunctionArn, Version string
	Description, CodeSha256            string
	RevisionID                         string `json:"RevisionId"`
	LastModified                       string
	Timeout                            int
	Environment                        environment
	Layers                             []struct{ Arn string } `json:",omitempty"`

	State, StateReason, StateReasonCode                string `json:",omitempty"`
	LastUpdateStatus                                   string `json:",omitempty"`
	LastUpdateStatusReason, LastUpdateStatusReasonCode string `json:",omitempty"`

	// due is when what is pending or in progress ends.
	due time.Time
}

type function struct {
	zip    bool
	latest configuration
	// before is what a failed update goes back to.
	before    configuration
	versions  []configuration
	published int
	aliased   map[string]bool
	held      bool
	encrypted bool
	// refusal, if set, answers an update of the variables while the image is gone.
	refusal *Fault
}

func key(region, name string) string { return cmp.Or(region, Region) + "/" + name }

// Create makes a function.
func (s *Server) Create(f Function) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.functions[key(f.Region, f.Name)] = &function{zip: f.Zip, aliased: map[string]bool{}, latest: configuration{
		FunctionName: f.Name, FunctionArn: fmt.Sprintf("arn:aws:lambda:%s:%s:function:%s", cmp.Or(f.Region, Region), Account, f.Name),
		Version: latest, CodeSha256: s.hash("placeholder", f.Zip), RevisionID: s.revision(), LastModified: time.Now().Format(timeForm),
		Timeout: cmp.Or(f.Timeout, 600), Environment: environment{Variables: maps.Clone(f.Env)}, State: "Active", LastUpdateStatus: "Successful",
	}}
}

// Put stores code at a source: an image's name, or s3://BUCKET/KEY with an
// optional ?VERSION. An image can also be had by its digest from then on.
func (s *Server) Put(source, code string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sources[source] = code
	delete(s.deleted, code)
	if !strings.HasPrefix(source, "s3://") {
		repository, _, _ := strings.Cut(source, ":")
		s.sources[repository+"@sha256:"+s.hash(code, false)] = code
	}
}

// DeleteImage takes an image out of the registry, under all its names. Versions that
// run it become inactive, and an update that keeps it on $LATEST fails.
func (s *Server) DeleteImage(image string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	code := s.sources[image]
	maps.DeleteFunc(s.sources, func(_, held string) bool { return held == code })
	s.deleted[code] = true
	for _, f := range s.functions {
		s.settle(f)
		for _, c := range append([]configuration{f.latest}, f.versions...) {
			if c := f.find(c.Version); s.codes[c.CodeSha256] == code {
				c.State, c.StateReasonCode, c.StateReason = "Inactive", "ImageDeleted", imageDeleted
			}
		}
	}
}

// OnInvoke has run called for each invocation, before it is answered.
func (s *Server) OnInvoke(run func(Invocation)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.runtime = run
}

// Handle reaches a function behind the back of the code under test.
type Handle struct {
	server *Server
	key    string
}

// Function returns the handle of a function in [Region].
func (s *Server) Function(name string) Handle { return s.FunctionIn(Region, name) }

// FunctionIn returns the handle of a function.
func (s *Server) FunctionIn(region, name string) Handle { return Handle{s, key(region, name)} }

func (h Handle) with(do func(*function)) {
	s := h.server
	s.mu.Lock()
	defer s.mu.Unlock()
	f := s.functions[h.key]
	if f == nil {
		s.t.Errorf("fakeaws: function %s does not exist", h.key)
		return
	}
	s.settle(f)
	do(f)
}

// Latest returns $LATEST.
func (h Handle) Latest() (v Version) {
	h.with(func(f *function) { v = h.server.view(f.latest) })
	return v
}

// Versions returns the published versions, oldest first.
func (h Handle) Versions() (all []Version) {
	h.with(func(f *function) {
		for _, c := range f.versions {
			all = append(all, h.server.view(c))
		}
	})
	return all
}

// Publish publishes $LATEST as it is, and returns the version's ARN.
func (h Handle) Publish(description string) (arn string) {
	h.with(func(f *function) {
		c := h.server.publish(f, description)
		c.State, arn = "Active", c.FunctionArn
	})
	return arn
}

// SetCode replaces the code of $LATEST.
func (h Handle) SetCode(code string) {
	h.change(func(f *function) { f.latest.CodeSha256 = h.server.hash(code, f.zip) })
}

// SetVariable sets one variable of $LATEST.
func (h Handle) SetVariable(name, value string) {
	h.change(func(f *function) {
		env := map[string]string{}
		maps.Copy(env, f.latest.Environment.Variables)
		env[name] = value
		f.latest.Environment.Variables = env
	})
}

// SetTimeout sets the timeout of $LATEST, in seconds.
func (h Handle) SetTimeout(seconds int) { h.change(func(f *function) { f.latest.Timeout = seconds }) }

// SetLayer gives $LATEST one layer, or none if the ARN is empty.
func (h Handle) SetLayer(arn string) {
	h.change(func(f *function) {
		if f.latest.Layers = nil; arn != "" {
			f.latest.Layers = []struct{ Arn string }{{arn}}
		}
	})
}

func (h Handle) change(do func(*function)) {
	h.with(func(f *function) {
		do(f)
		f.latest.RevisionID, f.latest.LastModified = h.server.revision(), time.Now().Format(timeForm)
	})
}

// Backdate makes the last change to $LATEST as old as this.
func (h Handle) Backdate(age time.Duration) {
	h.with(func(f *function) { f.latest.LastModified = time.Now().Add(-age).Format(timeForm) })
}

// Hold keeps any update in progress for as long as held is true.
func (h Handle) Hold(held bool) { h.with(func(f *function) { f.held = held }) }

// Encrypt makes the variables unreadable, as a denied KMS key does.
func (h Handle) Encrypt() { h.with(func(f *function) { f.encrypted = true }) }

// Alias points an alias at a version, or takes it away.
func (h Handle) Alias(number string, points bool) {
	h.with(func(f *function) { f.aliased[number] = points })
}

// SetState sets the state of a published version for good.
func (h Handle) SetState(number, state, reason string) {
	h.with(func(f *function) {
		if c := f.find(number); c != nil {
			c.State, c.StateReason, c.StateReasonCode, c.due = state, reason, "", time.Now().Add(time.Hour)
		}
	})
}

// SetInactive makes a published version inactive, with a reason code such as Idle.
func (h Handle) SetInactive(number, code string) {
	h.with(func(f *function) {
		c := f.find(number)
		c.State, c.StateReasonCode, c.StateReason = "Inactive", code, "The function is inactive."
	})
}

// RefuseWithoutImage has an update of the variables refused with fault while the
// image of $LATEST is gone. By default the update is accepted, and then fails.
func (h Handle) RefuseWithoutImage(fault *Fault) { h.with(func(f *function) { f.refusal = fault }) }

// Delete deletes a published version.
func (h Handle) Delete(number string) { h.with(func(f *function) { f.delete(number) }) }

func (f *function) delete(number string) {
	f.versions = slices.DeleteFunc(f.versions, func(c configuration) bool { return c.Version == number })
}

func (f *function) find(qualifier string) *configuration {
	if qualifier == "" || qualifier == latest {
		return &f.latest
	}
	if i := slices.IndexFunc(f.versions, func(c configuration) bool { return c.Version == qualifier }); i >= 0 {
		return &f.versions[i]
	}
	return nil
}

// settle ends what has had its time. The end of an update is a new revision too.
func (s *Server) settle(f *function) {
	now := time.Now()
	for i, c := range f.versions {
		if c.State == "Pending" && now.After(c.due) {
			f.versions[i].State = "Active"
		}
	}
	if f.latest.LastUpdateStatus != "InProgress" || f.held || now.Before(f.latest.due) {
		return
	}
	fail := func(code, reason string) {
		f.latest = f.before
		f.latest.LastUpdateStatus, f.latest.LastUpdateStatusReasonCode, f.latest.LastUpdateStatusReason = "Failed", code, reason
	}
	switch code := s.codes[f.latest.CodeSha256]; {
	case code == BrokenCode:
		fail("InvalidImage", "The image manifest is not supported.")
	case s.deleted[code]:
		fail("ImageDeleted", imageDeleted)
	default:
		f.latest.LastUpdateStatus, f.latest.State, f.latest.StateReasonCode, f.latest.StateReason = "Successful", "Active", "", ""
	}
	f.latest.RevisionID = s.revision()
}

func (s *Server) update(f *function, change func(*configuration)) {
	f.before = f.latest
	c := &f.latest
	change(c)
	c.RevisionID, c.LastModified, c.due = s.revision(), time.Now().Format(timeForm), time.Now().Add(updateTime)
	c.LastUpdateStatus, c.LastUpdateStatusReason, c.LastUpdateStatusReasonCode = "InProgress", "", ""
}

// publish returns the last version if nothing has changed since. Numbers are never used again.
func (s *Server) publish(f *function, description string) *configuration {
	if last := f.find(strconv.Itoa(f.published)); last != nil && last.CodeSha256 == f.latest.CodeSha256 &&
		last.Timeout == f.latest.Timeout && maps.Equal(last.Environment.Variables, f.latest.Environment.Variables) {
		return last
	}
	f.published++
	c := f.latest
	c.Version, c.Description, c.RevisionID = strconv.Itoa(f.published), description, s.revision()
	c.FunctionArn += ":" + c.Version
	c.State, c.due = "Pending", time.Now().Add(updateTime)
	f.versions = append(f.versions, c)
	f.latest.RevisionID = s.revision()
	return &f.versions[len(f.versions)-1]
}

func (s *Server) view(c configuration) Version {
	return Version{Number: c.Version, Description: c.Description, Code: s.codes[c.CodeSha256], Env: maps.Clone(c.Environment.Variables)}
}

func (s *Server) revision() string {
	s.revisions++
	return fmt.Sprint("revision-", s.revisions)
}

// hash returns the CodeSha256 of code, and remembers what it stands for.
func (s *Server) hash(code string, zip bool) string {
	sum := sha256.Sum256([]byte(code))
	text := hex.EncodeToString(sum[:])
	if zip {
		text = base64.StdEncoding.EncodeToString(sum[:])
	}
	s.codes[text] = code
	return text
}
