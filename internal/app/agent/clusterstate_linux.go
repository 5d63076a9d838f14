package agent

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"

	"gameserver.relay/relay/internal/route"
)

const (
	podsFileName    = "pods.json"
	podsFileVersion = 1

	// maxPodsFileSize has room for two of the controller's largest lists.
	maxPodsFileSize = 8 << 20
)

// podsFile is the format of the saved list.
type podsFile struct {
	Version int              `json:"version"`
	Node    string           `json:"node"`
	Pods    []route.AgentPod `json:"pods"`
}

// savedPods keeps the last list of Pods, so that a restarted agent needs no controller.
type savedPods struct {
	dir, node string // with no dir, nothing is kept
	log       *slog.Logger

	pods    []route.AgentPod // the last that were loaded, or given to save
	current bool             // the file has them
	failing bool
}

func (s *savedPods) path() string { return filepath.Join(s.dir, podsFileName) }

// load returns the saved list, if there is a good one.
func (s *savedPods) load() (pods []route.AgentPod, found bool) {
	if s.dir == "" {
		return nil, false
	}
	f, err := os.Open(s.path())
	if err == nil {
		defer f.Close()
		pods, err = readPods(f, s.node)
	}
	switch {
	case err == nil:
		s.log.Info("saved pods restored", "file", s.path(), "pods", len(pods))
	case !errors.Is(err, fs.ErrNotExist):
		s.log.Warn("the saved pods are ignored, so the agent waits for the controller", "file", s.path(), "error", err)
	}
	s.pods, s.current = pods, err == nil
	return pods, err == nil
}

func readPods(r io.Reader, node string) ([]route.AgentPod, error) {
	text, err := io.ReadAll(io.LimitReader(r, maxPodsFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxPodsFileSize {
		return nil, fmt.Errorf("it is larger than the limit of %d bytes", maxPodsFileSize)
	}
	var file podsFile
	switch err := json.Unmarshal(text, &file); {
	case file.Version != 0 && file.Version != podsFileVersion: // whose other keys may not have parsed
		return nil, fmt.Errorf("it has version %d, and this release reads version %d", file.Version, podsFileVersion)
	case err != nil:
		return nil, err
	case file.Version == 0:
		return nil, errors.New("it has no version")
	case file.Node != node:
		return nil, fmt.Errorf("it is for the node %.253q", file.Node)
	}
	if err := route.CheckAgentPods(file.Pods); err != nil {
		return nil, err
	}
	return file.Pods, nil
}

// save writes a list, unless the file has it. A failure is only logged, since the Pods can be served without the file.
func (s *savedPods) save(pods []route.AgentPod) {
	if s.dir == "" || s.current && reflect.DeepEqual(pods, s.pods) {
		return
	}
	err := s.write(pods)
	if err != nil && !s.failing {
		s.log.Warn("the pods can't be saved, so a restarted agent will lack the latest until it has a controller", "file", s.path(), "error", err)
	}
	s.pods, s.current, s.failing = pods, err == nil, err != nil
}

// write replaces the file atomically. It doesn't sync, because no Pod's namespace outlives its host.
func (s *savedPods) write(pods []route.AgentPod) error {
	text, err := json.Marshal(podsFile{podsFileVersion, s.node, pods})
	if err != nil {
		return err
	}
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	f, err := os.CreateTemp(s.dir, podsFileName+".*")
	if err != nil {
		return err
	}
	_, err = f.Write(append(text, '\n'))
	if err = errors.Join(err, f.Close()); err == nil {
		err = os.Rename(f.Name(), s.path())
	}
	if err != nil {
		_ = os.Remove(f.Name())
	}
	return err
}
