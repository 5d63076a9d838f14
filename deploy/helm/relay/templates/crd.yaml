{{- /* A template, because Helm never upgrades what is in a crds folder. */}}
{{- if .Values.crd.install }}
{{- $crd := .Files.Get "files/crd.yaml" | fromYaml }}
{{- $keep := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Delete=false,Prune=false" }}
{{- $_ := merge $crd.metadata (dict "annotations" $keep "labels" (include "relay.labels" (list . "crd") | fromYaml)) }}
{{- toYaml $crd }}
{{- end }}
