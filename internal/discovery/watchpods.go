package discovery

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// podSelectors never pick a Pod twice.
func (o *Options) podSelectors() (selectors []string) {
	plain := PoolLabel + "," + notAgonesPods
	if o.Kruise {
		selectors, plain = []string{kruiseSetLabel}, plain+",!"+kruiseSetLabel
	}
	if o.Pods {
		selectors = append(selectors, plain)
	}
	return selectors
}

// selects reports whether one of the podSelectors picks a Pod.
func (o *Options) selects(pod *corev1.Pod) bool {
	return slices.ContainsFunc(o.podSelectors(), func(selector string) bool { return hasLabels(pod, selector) })
}

func hasLabels(pod *corev1.Pod, selector string) bool {
	parsed, err := labels.Parse(selector)
	return err == nil && parsed.Matches(labels.Set(pod.Labels))
}

func watchPods[T any](o *Options, namespace, selector string, reduce func(*corev1.Pod) T, changed func(Key)) *Informer[T] {
	return NewInformer(o.Core.Pods(namespace), Watch[*corev1.Pod, T]{
		Resource: "pods", Selector: selector, Reduce: reduce, Changed: func(key Key, _ T, _ bool) { changed(key) }, Log: o.Log,
	})
}

// reducePodServer is for a Pod that the cache may have an earlier version of.
func (c *Cluster) reducePodServer(pod *corev1.Pod) podServer {
	next := c.options.reducePodServer(pod)
	before, _ := c.Get(next.server.Key)
	next.server.keepPlace(before)
	return next
}
