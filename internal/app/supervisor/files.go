package supervisor

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/app/jobfiles"
	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/hocon"
)

// brokenRetry is how often a broken file is loaded though it has not changed. The mistake may be in a file that it names.
const brokenRetry = 3 * time.Second

// watchedFile is a job file, and what has come of it.
type watchedFile struct {
	// good is its last version that loaded, and err is why the newest did not.
	good jobfiles.File
	err  error
	// loaded are its sources as they were at the last load, and seen as they were at the last scan.
	loaded, seen []hocon.File
	loadedAt     time.Time
	// missing counts the scans that have not found it, since an editor may remove a file before it writes it.
	missing int
}

func byFile(a, b *config.Job) int { return strings.Compare(a.File, b.File) }

// scan loads what has changed. Unless it is asked for, it waits until a file is the same in two scans, and so whole.
func (s *Supervisor) scan(isAskedFor bool) {
	if s.IsSole {
		s.scanSole(isAskedFor)
		return
	}
	paths, err := jobfiles.List(s.Arguments)
	if err != nil {
		s.Log.Error("the job files cannot be listed, so the jobs stay as they are", "error", err)
		return
	}
	paths = slices.DeleteFunc(paths, isMissing)
	for _, path := range s.paths() {
		s.noteMissing(path, !slices.Contains(paths, path), isAskedFor)
	}
	for _, path := range paths {
		if f := s.watched(path); f.isDue(currentSources(path, f.loaded), isAskedFor) {
			s.adopt(jobfiles.Load(path, s.Parse))
		}
	}
}

// scanSole leaves an edit of the job file to SIGHUP, as the members of such a job are replaced one at a time.
func (s *Supervisor) scanSole(isAskedFor bool) {
	path := s.Files[0].Path
	f := s.watched(path)
	if !f.good.Job.Streaming {
		return
	}
	info, err := os.Stat(path)
	if err == nil && info.Mode().IsRegular() {
		isEdited := f.loaded[0].Now() != f.loaded[0]
		if isAskedFor && (isEdited || f.err != nil) {
			s.adopt(jobfiles.Load(path, s.Parse))
			return
		}
		if isEdited && s.toldOfEdit != f.loaded[0].Now() {
			s.toldOfEdit = f.loaded[0].Now()
			s.Log.Warn("the job file has changed; send SIGHUP to apply it, or run its folder to have that done for you")
		}
	}
	sources := slices.Clone(f.loaded)
	for i := 1; i < len(sources); i++ {
		sources[i] = sources[i].Now()
	}
	isTextBroken := f.loaded[0] != f.good.Sources()[0]
	if isTextBroken && slices.Equal(sources, f.loaded) {
		return
	}
	if f.isDue(sources, isAskedFor) {
		s.adopt(jobfiles.Parse(path, f.good.Text, s.Parse))
	}
}

func isMissing(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}

func currentSources(path string, loaded []hocon.File) []hocon.File {
	sources := []hocon.File{hocon.File{Path: path}.Now()}
	for _, source := range loaded[min(len(loaded), 1):] {
		sources = append(sources, source.Now())
	}
	return sources
}

// isDue takes the sources as they are now.
func (f *watchedFile) isDue(sources []hocon.File, isAskedFor bool) bool {
	isSteady := isAskedFor || slices.Equal(sources, f.seen)
	f.seen = sources
	mayBeMended := f.err != nil && (isAskedFor || time.Since(f.loadedAt) >= brokenRetry)
	return isSteady && (mayBeMended || !slices.Equal(sources, f.loaded))
}

func (s *Supervisor) paths() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.files))
}

func (s *Supervisor) watched(path string) *watchedFile {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.files[path] == nil {
		s.files[path] = &watchedFile{}
	}
	return s.files[path]
}

func (s *Supervisor) noteMissing(path string, isMissing, isAskedFor bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f := s.files[path]
	f.missing++
	if !isMissing {
		f.missing = 0
	} else if f.missing > 1 || isAskedFor {
		delete(s.files, path)
	}
}

// adopt takes a new version of a file. A broken one leaves the last good one wanted.
func (s *Supervisor) adopt(loaded jobfiles.File) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f := s.files[loaded.Path]
	if other := s.fileWithNameOf(loaded); other != "" {
		loaded.Err = jobfiles.SameName(loaded.Job, other)
	}
	f.loadedAt = time.Now()
	if loaded.Err != nil {
		isNews := f.err == nil || f.err.Error() != loaded.Err.Error()
		f.err = loaded.Err
		f.loaded = append(loaded.Sources(), currentSources(loaded.Path, f.good.Sources())[1:]...)
		if isNews && !s.isPart(loaded.Path) {
			s.logRefusal(f, loaded.Path)
		}
		return
	}
	f.err = nil
	f.loaded = loaded.Sources()
	if f.good.Job != nil && slices.Equal(f.loaded, f.good.Sources()) {
		return // a broken edit has been undone
	}
	f.good = loaded
	if !s.IsSole || loaded.Job != s.Files[0].Job { // whose warnings the command has printed
		for _, warning := range loaded.Job.Warnings {
			s.Log.Warn(warning)
		}
	}
}

func (s *Supervisor) logRefusal(f *watchedFile, path string) {
	if f.good.Job == nil {
		s.Log.Error("a job file is broken, and is not run", "file", path, "reason", f.err)
	} else {
		s.Log.Error("a job file is broken, so its job goes on as it was", "file", path, "reason", f.err)
	}
}

// fileWithNameOf returns the other file that has a job's name, or "".
func (s *Supervisor) fileWithNameOf(loaded jobfiles.File) string {
	for path, other := range s.files {
		if loaded.Job != nil && other.good.Job != nil && path != loaded.Path && other.good.Job.Name == loaded.Job.Name {
			return path
		}
	}
	return ""
}

func (s *Supervisor) isPart(path string) bool {
	for _, other := range s.files {
		if jobfiles.IsPartOf(path, other.loaded) {
			return true
		}
	}
	return false
}

func (s *Supervisor) wantedJobs() (jobs []*config.Job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range s.files {
		if f.good.Job != nil {
			jobs = append(jobs, f.good.Job)
		}
	}
	slices.SortFunc(jobs, byFile)
	return jobs
}

type refusedFile struct {
	path string
	// job is nil unless an older version of the file is in force.
	job *config.Job
	err error
}

// refusedFiles returns those that did not load.
func (s *Supervisor) refusedFiles() (refused []refusedFile) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, path := range slices.Sorted(maps.Keys(s.files)) {
		if f := s.files[path]; f.err != nil && !s.isPart(path) {
			refused = append(refused, refusedFile{path: path, job: f.good.Job, err: f.err})
		}
	}
	return refused
}
