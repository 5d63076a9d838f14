package discovery

import (
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

func newServer(kind *Kind, object metav1.Object) *Server {
	return &Server{
		Key:      Key{Namespace: object.GetNamespace(), Name: object.GetName()},
		Kind:     kind,
		UID:      object.GetUID(),
		Version:  object.GetResourceVersion(),
		Created:  object.GetCreationTimestamp().Unix(),
		Since:    object.GetCreationTimestamp().UnixNano(),
		Deleting: object.GetDeletionTimestamp() != nil,
		Recurs:   object.GetGenerateName() == "",
	}
}

func (s *Server) readMetadata(set, annotations map[string]string, selector labels.Selector) {
	if s.Pool = set[PoolLabel]; s.Pool == "" && selector != nil && selector.Matches(labels.Set(set)) {
		s.Pool = DefaultPool
	}
	s.Published.Ready, s.Tokens = set[ReadyLabel], annotations[TokensAnnotation]
	if allocated, err := time.Parse(time.RFC3339, annotations["agones.dev/last-allocated"]); err == nil {
		s.Since = allocated.UnixNano()
	}
	for key, value := range annotations {
		switch option, ours := strings.CutPrefix(key, Prefix); {
		case key == EndpointAnnotation:
			s.Published.Endpoint = value
		case key == EndpointsAnnotation:
			s.Published.Endpoints = value
		case ours && !slices.Contains(OutputAnnotations, key):
			s.setOption(option, value)
		}
	}
}

func (s *Server) setOption(name, value string) {
	if s.Options == nil {
		s.Options = map[string]string{}
	}
	s.Options[name] = value
}
