{{- /* Written by `make generate` from src/pykueue/deploy. Do not edit. */}}
{{- include "pykueue.check" . }}
