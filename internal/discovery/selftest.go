package discovery

import (
	corev1 "k8s.io/api/core/v1"
)

// selfTestLabels keep a GameServer that happens to have the name from being taken for the self-test.
const selfTestLabels = PoolLabel + "," + notAgonesPods

// watchSelfTest follows one Pod by name, which takes rights to that Pod alone.
func (o *Options) watchSelfTest(changed func(Key)) *Informer[podServer] {
	return NewInformer(o.Core.Pods(o.SelfTest.Namespace), Watch[*corev1.Pod, podServer]{
		Resource: "pods", Name: o.SelfTest.Name, Selector: selfTestLabels,
		Reduce: o.reducePodServer, Changed: func(key Key, _ podServer, _ bool) { changed(key) }, Log: o.Log,
	})
}

func (o *Options) isSelfTest(pod *corev1.Pod) bool {
	return o.SelfTest == Key{Namespace: pod.Namespace, Name: pod.Name} && hasLabels(pod, selfTestLabels)
}
